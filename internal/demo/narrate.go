package demo

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/internal/client"
	"toolgate/internal/wire"
)

func (d *Demo) gap() { fmt.Fprintln(d.opts.Out) }

func (d *Demo) say(format string, args ...any) {
	fmt.Fprintf(d.opts.Out, "   %s\n", fmt.Sprintf(format, args...))
}

func (d *Demo) bold(text string) string {
	if d.opts.Terminal {
		return "\x1b[1m" + text + "\x1b[0m"
	}
	return text
}

func (d *Demo) heading(text string) { fmt.Fprintf(d.opts.Out, "\n%s\n", d.bold(text)) }

func (d *Demo) scene(title string) {
	d.scenes++
	d.heading(fmt.Sprintf("%d. %s", d.scenes, title))
}

// headerLines are a request's headers as "Name: value".
func (r request) headerLines() []string {
	header := r.header()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(header)) {
		lines = append(lines, name+": "+header.Get(name))
	}
	return lines
}

func (d *Demo) showRequest(r request) {
	d.say("→ %s", strings.Join(append([]string{"POST " + r.path + " " + r.body}, r.headerLines()...), "   "))
}

func (d *Demo) showAnswer(answer client.Answer) {
	text := strings.TrimSpace(string(answer.Body))
	if problem := answer.Problem(); problem != nil {
		text = problem.Detail
	}
	if replayed := answer.Header.Get(wire.ReplayedHeader); replayed != "" {
		text += "   " + wire.ReplayedHeader + ": " + replayed
	}
	d.say("← %s %s", d.bold(fmt.Sprint(answer.Status)), text)
}

func (d *Demo) approvalCurl(held *wire.Call) string {
	return fmt.Sprintf(`curl %s/api/v1/calls/%s/approve -H 'Authorization: Bearer %s' -H 'Content-Type: application/json' -d '{"fingerprint":%q}'`,
		d.opts.AdminURL, held.ID, d.adminToken, held.Fingerprint)
}

func (d *Demo) curl(r request) string {
	line := fmt.Sprintf("curl -i '%s%s' -H '%s: %s'", d.opts.GatewayURL, r.path, wire.TokenHeader, AgentToken)
	for _, header := range r.headerLines() {
		line += " -H '" + header + "'"
	}
	if r.body != "" {
		line += " -H 'Content-Type: application/json' -d '" + r.body + "'"
	}
	return line
}

// Invite prints what to try while the demo stays up.
func (d *Demo) Invite() {
	const saga = "order-B-4"
	d.heading("Your turn: the gateway is still up, and you are the agent")
	for _, try := range []struct {
		what  string
		lines []string
	}{
		{"Run this twice. The second answer is a replay:", []string{d.curl(charge(30, "B-1").keyed("pay-B-1"))}},
		{"This is held. Approve it in the browser, then run it again:", []string{d.curl(charge(750, "B-2"))}},
		{"This is denied outright:", []string{d.curl(charge(99999, "B-3"))}},
		{"Take a step in a saga, then abort it:", []string{
			d.curl(charge(40, "B-4").in(saga)),
			d.curl(request{path: "/_gateway/sagas/" + saga + "/abort?wait=5s"}) + " -X POST",
		}},
		{"See what has reached the shop:", []string{d.curl(request{path: "/shop/stats"})}},
	} {
		d.gap()
		d.say("%s", try.what)
		for _, line := range try.lines {
			d.say("    %s", line)
		}
	}
	d.gap()
	d.say("The charge with the extra zero is waiting in the inbox: %s", d.bold(d.opts.SignInLink))
	d.say("On the Agents page there, you can stop yourself and undo what you have done.")
	d.say("The config behind all this: gateway demo --print-config")
	d.say("Ctrl-C ends the demo, and removes its data.")
}
