package server

import (
	"fmt"
	"slices"
	"strconv"

	"toolgate/config"
)

// needsRestart names a setting that differs and is read only at start, or is "".
func needsRestart(old, next *config.Config) string {
	before, after := startSettings(old), startSettings(next)
	for i, setting := range before {
		if setting != after[i] {
			return setting.key
		}
	}
	return ""
}

type startSetting struct{ key, value string }

func startSettings(cfg *config.Config) []startSetting {
	var ports []string
	for _, up := range cfg.Upstreams {
		if up.Listen != "" {
			ports = append(ports, up.Listen)
		}
	}
	slices.Sort(ports)
	redis := ""
	if cfg.Redis != nil {
		settings := *cfg.Redis
		// Within a struct, a pointer would print as its address, which differs on every load.
		settings.Pos, settings.TLS, settings.Sentinel = config.Position{}, nil, nil
		redis = fmt.Sprint(settings, settings.URL.Value(), cfg.Redis.TLS, cfg.Redis.Sentinel)
	}
	postgres := ""
	if p := cfg.Postgres; p != nil {
		postgres = fmt.Sprintln(p.URL.Value(), p.Schema, p.AllowLoss)
	}
	var tracing []string
	if t := cfg.Tracing; t != nil {
		for name, value := range t.Headers {
			tracing = append(tracing, name+": "+value.Value())
		}
		tracing = append(tracing, t.URL.Text, strconv.Itoa(t.Percent))
		slices.Sort(tracing)
	}
	return []startSetting{
		{"listen", cfg.Listen},
		{"tls", fmt.Sprint(cfg.TLS)},
		{"admin.listen", cfg.Admin.Listen},
		{"admin.tls", fmt.Sprint(cfg.Admin.TLS)},
		{"an upstream's listen", fmt.Sprint(slices.Compact(ports))},
		{"data_dir", cfg.DataDir},
		{"redis", redis},
		{"postgres", postgres},
		{"secret", cfg.Secret.Value()},
		{"ledger.checkpoints", cfg.Ledger.Checkpoints},
		{"ledger.witness", cfg.Ledger.Witness.Value()},
		{"tracing", fmt.Sprint(tracing)},
		{"limits.header_timeout", cfg.Limits.HeaderTimeout.String()},
	}
}
