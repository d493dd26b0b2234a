package web

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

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
		all = append(all, reloadWarning(failure, r.reviewer.MaySeeAll() == nil))
	}
	if space, _ := c.Health.Space(r.Context()); space.NearlyFull { // the page is of use without it
		all = append(all, warning{Title: "The store is nearly full.", Text: fmt.Sprintf(
			"It holds %s and has room for %s more. Once it is full, agents’ writes are refused. Give it more space, or lower “retention” in the config.",
			humanize.IBytes(uint64(max(space.Used, 0))), humanize.IBytes(uint64(max(space.Free, 0))))})
	}
	return all
}

// reloadWarning leaves out the cause, which may name any tenant's agents and tools, unless withCause.
func reloadWarning(failure *health.FailedReload, withCause bool) warning {
	w := warning{
		Title: "The old policy is still in force.",
		Text:  fmt.Sprintf("The config was not reloaded on %s, because %s.", failure.At.UTC().Format("2 Jan at 15:04:05 MST"), failure.Obstacle),
	}
	if failure.Obstacle == health.StoreFailed {
		w.Text += " The gateway keeps trying."
	}
	if !withCause {
		return w
	}
	shown := display.Table{Room: causeRoom}
	for line := range strings.Lines(failure.Cause) {
		row := shown.Row(strings.TrimSuffix(line, "\n"))
		if row == nil {
			w.Lines = append(w.Lines, codeLine{Text: display.RestMark})
			break
		}
		w.Lines = append(w.Lines, codeLine{Text: row[0]})
	}
	return w
}
