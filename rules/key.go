package rules

import (
	"net/http"
	"slices"

	"toolgate/internal/request"
)

// KeyToSend spells a write's key for its upstream as the agent spelled its own in sent, quoted or bare.
//
// Where a probe or an undo looks the write up by call.key, the key is always bare. An upstream that
// kept the quotes as part of it would otherwise tell the probe that the write never came.
func (t *Tool) KeyToSend(sent http.Header, key string) string {
	spelled := request.SpellKeyLike(sent, key)
	if spelled != key && t.looksUpByKey() {
		return key
	}
	return spelled
}

func (t *Tool) looksUpByKey() bool {
	fields := t.UndoFields()
	if r := t.reconcile; r != nil {
		fields = append(fields, r.probe.Fields()...)
		for _, c := range []*condition{r.succeeded, r.failed, r.notSent} {
			if c != nil {
				fields = append(fields, c.fields...)
			}
		}
	}
	return slices.ContainsFunc(fields, func(f request.Field) bool { return f.Root() == request.RootCall && f.Name() == "key" })
}
