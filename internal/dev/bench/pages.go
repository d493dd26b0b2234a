package main

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// deny makes a call that the policy denies, for History to find among the others.
func deny(gateway *server) error {
	denied := writes
	denied.body = chargeOf(200_000, 1024)
	conn, err := begin(gateway, denied)
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	if answer.Body.Close(); answer.StatusCode != http.StatusForbidden {
		return fmt.Errorf("a call that should be denied got %s", answer.Status)
	}
	return nil
}

// pages times the console on a full store that has so many denied calls, once the agents of many holds have left.
func (r *rig) pages(gateway *server, denied int) error {
	const atOnce = 1000
	for held := 0; held < r.waiters; held += atOnce {
		if err := hold(gateway, min(atOnce, r.waiters-held), held, func() error { return nil }); err != nil {
			return err
		}
	}
	time.Sleep(5 * time.Second)
	fmt.Printf("Pages, with %d holds and %d denials beside them:\n\n| | First, ms | Median, ms | Slowest, ms |\n|---|--:|--:|--:|\n", r.waiters, denied)
	for _, page := range []struct {
		path, text string
		times      int
	}{
		{"/", fmt.Sprintf("<title>(%d) Inbox", r.waiters), 1},
		{"/calls?agent=bench&tool=charge&state=succeeded", "data-row", 100},
		{"/calls?reason=OVER_LIMIT", "data-row", min(denied, 100)},
		{"/calls?agent=nobody", "No calls match", 1},
		{"/calls?q=nowhere", "None among the calls searched so far", 1},
		{"/overview?last=week", fmt.Sprintf(`verdict=denied">%d<`, denied), 5}, // in all, for the tool, the agent and two rules
	} {
		var took []time.Duration
		for range 21 {
			began := time.Now()
			shown, err := askAdmin(gateway, http.MethodGet, page.path, "")
			if took = append(took, time.Since(began)); err != nil {
				return err
			}
			if got := strings.Count(shown, page.text); got != page.times || strings.Contains(shown, "too low") {
				return fmt.Errorf("%s has %q %d times, want %d, or has not counted every call", page.path, page.text, got, page.times)
			}
		}
		fmt.Printf("| `%s` | %d | %.0f | %d |\n", page.path, took[0].Milliseconds(), median(took, time.Duration.Seconds)*1000, slices.Max(took).Milliseconds())
	}
	fmt.Println()
	return nil
}
