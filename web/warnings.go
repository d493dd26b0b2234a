package web

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"toolgate/internal/console"
	"toolgate/internal/disk"
	"toolgate/internal/display"
	"toolgate/internal/health"
)

// warning is something wrong with the gateway itself. It stands on every page until it is mended.
type warning struct {
	Title, Text string
	// Lines are an error's own words.
	Lines []codeLine
}

// causeRoom bounds the mistakes that are listed from a config.
const causeRoom display.Room = 8 << 10

func (c *Console) warnings(r request) (all []warning) {
	if failure := c.Health.FailedReload(); failure != nil {
		all = append(all, reloadWarning(failure, r))
	}
	switch space, err := c.Health.Space(r.Context()); { // the page is of use without it
	case errors.Is(err, disk.ErrLost):
		all = append(all, warning{
			Title: "The database is lost or damaged.",
			Text:  "Nothing more is recorded, so agents’ writes and your decisions are refused until it is restored and the gateway is restarted.",
			Lines: causeLines(err.Error(), r),
		})
	case space.NearlyFull:
		all = append(all, warning{Title: "The store is nearly full.", Text: fmt.Sprintf(
			"It holds %s and has room for %s more. Once it is full, agents’ writes are refused. Give it more space, or lower “retention” in the config.",
			humanize.IBytes(uint64(max(space.Used, 0))), humanize.IBytes(uint64(max(space.Free, 0))))})
	}
	for _, outage := range c.inbox.Stoppages(r.reviewer) {
		all = append(all, outageWarning(outage))
	}
	return all
}

func outageWarning(outage console.Outage) warning {
	w := warning{
		Title: fmt.Sprintf("%s has had an outage since %s.", outage.Upstream, outage.Since.UTC().Format("2 Jan at 15:04 MST")),
		Text:  "Writes like those that failed are turned away, with a trial now and then. Their agents can safely send them again.",
	}
	if outage.Unhealthy {
		w.Text = "No write or undo is sent to it while its health read fails. The gateway’s log says why it does."
	}
	return w
}

func reloadWarning(failure *health.FailedReload, r request) warning {
	w := warning{
		Title: "The old policy is still in force.",
		Text:  fmt.Sprintf("The config was not reloaded on %s, because %s.", failure.At.UTC().Format("2 Jan at 15:04:05 MST"), failure.Obstacle),
		Lines: causeLines(failure.Cause, r),
	}
	if failure.Obstacle == health.StoreFailed {
		w.Text += " The gateway keeps trying."
	}
	return w
}

// causeLines is empty for a reviewer of only some tenants, as a cause may name a path, or any tenant's agents and tools.
func causeLines(cause string, r request) (lines []codeLine) {
	if r.reviewer.MaySeeAll() != nil {
		return nil
	}
	shown := display.Table{Room: causeRoom}
	for line := range strings.Lines(cause) {
		row := shown.Row(strings.TrimSuffix(line, "\n"))
		if row == nil {
			return append(lines, codeLine{Text: display.RestMark})
		}
		lines = append(lines, codeLine{Text: row[0]})
	}
	return lines
}
