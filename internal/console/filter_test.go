package console

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/figures"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	for query, want := range map[string]time.Duration{
		"since=20m": 20 * time.Minute, "since=+2h+": 2 * time.Hour, "since=3d": 72 * time.Hour, "since=1h30m": 90 * time.Minute,
		"since=2026-03-01": 12 * time.Hour, "since=2026-03-01T11:00:00Z": time.Hour, "since=2026-03-01t11:00:00z": time.Hour,
		"since=2026-03-01+11:00:00Z": time.Hour, "since=2026-03-01T11:59:59.5Z": time.Second / 2, "since=2026-03-01T06:00:00-05:00": time.Hour,
		"since=2026-03-01T13:00:00%2B02:00": time.Hour, "since=2026-03-01T13:00:00+02:00": time.Hour,
	} {
		values, _ := url.ParseQuery(query)
		if f, err := ParseCallFilter(values, noon); err != nil || noon.Sub(f.Since) != want {
			t.Errorf("%s: %v before now (%v), want %v", query, noon.Sub(f.Since), err, want)
		}
	}
	for query, want := range map[string]string{
		"since=20": `"20", given as since`, "until=yesterday": "given as until", "since=-5m": "cannot be read", "since=2026-02-30": "cannot be read",
		"since=2026-03-01T09:30:00": "with its zone", "since=99999999999d": "cannot be read", "state=hled": "no such state",
		"since=5m&until=20m": "is not before until", "since=2026-03-01&until=2026-03-01": "is not before until", "since=1h&until=0001-01-01": "is not before until",
	} {
		values, _ := url.ParseQuery(query)
		if _, err := ParseCallFilter(values, noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestTheScanReachesBackByTheLongestHoldAndNoFurther(t *testing.T) {
	cfg := &config.Config{
		Approvals: map[config.Level]config.Approval{config.High: {Expires: time.Hour}},
		Tools:     map[string]*config.Tool{"slow": {Approval: &config.ApprovalOverride{Expires: new(3 * time.Hour)}}, "plain": {}},
	}
	ids := CallFilter{Period: figures.Period{Since: noon, Until: noon.Add(time.Hour)}}.idRange(cfg)
	for made, want := range map[time.Duration]bool{-4 * time.Hour: false, -3 * time.Hour: true, 0: true, time.Hour: true, 2 * time.Hour: false} {
		if id := string(call.IDsFrom(noon.Add(made))) + "-7000"; (ids.From <= id && id < ids.To) != want {
			t.Errorf("a call made at noon + %v: want scanned = %v", made, want)
		}
	}
}
