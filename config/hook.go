package config

import "slices"

// notForHooks says, of each key that cannot work with a hook, why not.
var notForHooks = map[string]string{
	"undo":           "the gateway cannot run a host's tools, so it cannot undo them",
	"reconcile":      "a hook's call never becomes unknown",
	"before":         "the gateway cannot read the host's machine",
	"unchanged":      "the gateway cannot read the host's machine",
	"completes_saga": "a hook's call is in no saga",
	"recoverable":    "a hook's call is in no saga",
	"mask":           "the host gives a tool's output straight to its model",
	"outcome":        "the host's event after the tool says how it ended",
	"repeatable":     "the gateway sends nothing that it could repeat",
	"idempotency":    "the host runs the tool, so nothing is replayed or deduplicated",
}

// checkHookKeys reports the keys of a hook upstream, or of its tool, that cannot work: these, and those of Handling.
func checkHookKeys(d *decoder, n *node, keys ...string) {
	for _, key := range slices.Concat(keys, []string{"outcome", "repeatable", "idempotency"}) {
		if p, ok := n.find(key); ok && (key != "undo" || p.value.text != "none") {
			d.addf(p.line, "%s cannot work with a hook, as %s; remove it", key, notForHooks[key])
		}
	}
	if run := n.get("approval").get("run"); run.text == string(OnApproval) {
		d.rejectf(run, "run: on_approval cannot work with a hook, as only the host can run the tool, when its model calls it again; remove it")
	}
}
