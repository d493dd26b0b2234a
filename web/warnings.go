package web

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"toolgate/internal/console"
	"toolgate/internal/disk"
	"toolgate/internal/display"
	"toolgate/internal/health"
)

// warnings are what is wrong with the gateway itself. Each stands on every page until it is mended.
type warnings []notice

// Version leaves out the texts, whose figures keep changing.
func (all warnings) Version() string {
	titles := make([]string, len(all))
	for i, w := range all {
		titles[i] = w.Title + fmt.Sprint(w.Cause)
	}
	return digest(titles...)
}

// causeRoom bounds the mistakes that are listed from a config.
const causeRoom display.Room = 8 << 10

func (c *Console) warnings(r request) (all warnings) {
	if found := c.Health.Tampering(r.Context()); found != nil {
		all = append(all, tamperingWarning(found, r))
	}
	if failure := c.Health.FailedReload(); failure != nil {
		all = append(all, reloadWarning(failure, r))
	}
	if failure := c.Health.ArchiveFailure(); failure != nil {
		all = append(all, notice{
			Tone:  warn,
			Title: "The ledger is not being archived.",
			Text:  "That has been failing since " + momentText(failure.Since) + ". No entry is lost, but the store grows until it works again.",
			Cause: causeOf(failure.Cause.Error(), r),
		})
	}
	switch space, err := c.Health.Space(r.Context()); { // the page is of use without it
	case errors.Is(err, disk.ErrLost):
		all = append(all, notice{
			Tone:  warn,
			Title: "The database is lost or damaged.",
			Text:  "Nothing more is recorded, so agents’ writes and your decisions are refused until it is restored and the gateway is restarted.",
			Cause: causeOf(err.Error(), r),
		})
	case space.NearlyFull:
		all = append(all, notice{Tone: warn, Title: "The store is nearly full.", Text: fmt.Sprintf(
			"It holds %s and has room for %s more. Once it is full, agents’ writes are refused. Give it more space, or lower “retention” in the config.",
			humanize.IBytes(uint64(max(space.Used, 0))), humanize.IBytes(uint64(max(space.Free, 0))))})
	}
	for _, outage := range c.inbox.Stoppages(r.reviewer) {
		all = append(all, outageWarning(outage))
	}
	return append(all, c.loginWarnings(r)...)
}

func outageWarning(outage console.Outage) notice {
	w := notice{
		Tone:  warn,
		Title: fmt.Sprintf("%s has had an outage since %s.", outage.Upstream, outage.Since.UTC().Format("2 Jan at 15:04 MST")),
		Text:  "Writes like those that failed are turned away, with a trial now and then. Their agents can safely send them again.",
	}
	if outage.Unhealthy {
		w.Text = "No write or undo is sent to it while its health read fails. The gateway’s log says why it does."
	}
	return w
}

func reloadWarning(failure *health.FailedReload, r request) notice {
	w := notice{
		Tone:  warn,
		Title: "The old policy is still in force.",
		Text:  fmt.Sprintf("The config was not reloaded on %s, because %s.", failure.At.UTC().Format("2 Jan at 15:04:05 MST"), failure.Obstacle),
		Cause: causeOf(failure.Cause, r),
	}
	if failure.Obstacle == health.StoreFailed {
		w.Text += " The gateway keeps trying."
	}
	return w
}

func tamperingWarning(found *health.Tampering, r request) notice {
	w := notice{Tone: bad, Title: "The ledger does not match what was signed.", Cause: causeOf(found.Finding, r)}
	if !found.FoundAt.IsZero() {
		w.Text = "Verify found that on " + momentText(found.FoundAt) + ". "
	}
	if found.Halted {
		w.Text += "The gateway refuses all writes and decisions until its operator has dealt with that, and restarted it."
	} else {
		w.Text += "This warning stands until a verification passes."
	}
	return w
}

// causeOf is empty for a reviewer of only some tenants, as a cause may name a path, or any tenant's agents and tools.
func causeOf(cause string, r request) console.Listing {
	if cause == "" || r.reviewer.MaySeeAll() != nil {
		return console.Listing{}
	}
	room := 2 * causeRoom // of which Keep takes half
	kept, _ := room.Keep(cause)
	return textListing(kept)
}
