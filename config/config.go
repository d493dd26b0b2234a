// Package config turns a YAML file into checked, immutable settings.
//
// After loading, every default is filled in and every name refers to
// something. Rules, patterns and templates stay as syntax with their
// positions; package rules compiles them.
package config

import (
	"net"
	"net/url"
	"strings"
)

// Config is a whole gateway.yaml. Nothing changes it after loading.
// Sections are read in the order below, so each may refer to those above it.
type Config struct {
	// Path is the file it came from; empty for a config built in memory.
	Path string `yaml:"-"`

	// Unset says that some reference stayed as typed, which Options.AllowUnset permits.
	Unset bool `yaml:"-"`

	// Listen is the agents' address. Default 127.0.0.1:8080.
	Listen string `yaml:"listen" default:"127.0.0.1:8080"`
	// TLS makes the agent listeners speak HTTPS.
	TLS *ListenerTLS `yaml:"tls"`
	// Hosts are further names under which agents may address the gateway.
	Hosts []string `yaml:"hosts" config:"empty"`
	// Origins are the web origins that may call the agent listeners.
	Origins []string `yaml:"origins" config:"empty"`
	// Anonymous allows listening beyond loopback with no agents configured.
	Anonymous bool `yaml:"anonymous"`
	// Admin is the listener for people.
	Admin Admin `yaml:"admin"`

	// DataDir holds the SQLite file and the generated secret. Default "data".
	// Like every path here, it is resolved against the file's folder.
	DataDir string `yaml:"data_dir" default:"data" config:"path"`
	// Redis replaces SQLite.
	Redis *Redis `yaml:"redis"`
	// Postgres replaces SQLite.
	Postgres *PostgreSQL `yaml:"postgres"`
	// Secret wraps the stored keys. Default: generated into DataDir.
	Secret Secret `yaml:"secret"`
	// PreviousSecret opens a store whose keys Secret does not wrap yet.
	PreviousSecret Secret `yaml:"previous_secret"`
	// Environment is part of every fingerprint, and a field for rules.
	Environment string `yaml:"environment"`

	Agents    map[string]*Agent    `yaml:"agents"`
	Reviewers map[string]*Reviewer `yaml:"reviewers" config:"empty"`
	// OIDC turns on single sign-on.
	OIDC      *OIDC                `yaml:"oidc"`
	Upstreams map[string]*Upstream `yaml:"upstreams" config:"required"`
	// Approvals has an entry for each level that is held.
	Approvals map[Level]Approval `yaml:"approvals" config:"empty"`
	Sagas     Sagas              `yaml:"sagas"`
	Sessions  Sessions           `yaml:"sessions"`
	Tools     map[string]*Tool   `yaml:"tools" config:"empty"`
	Budgets   map[string]*Budget `yaml:"budgets" config:"empty"`

	Limits    Limits    `yaml:"limits"`
	Retention Retention `yaml:"retention"`
	Ledger    Ledger    `yaml:"ledger"`

	// Notifications are the places that are told when something waits for a person.
	Notifications map[string]*Destination `yaml:"notifications" config:"empty"`
	// Tracing turns on OpenTelemetry traces.
	Tracing *Tracing `yaml:"tracing"`

	// Tests are requests with the verdicts that `gateway test` expects for them.
	Tests []PolicyTest `yaml:"tests" config:"empty"`
}

// prepare drops the keys that start with "x-", which are a place for anchors.
func (c *Config) prepare(_ *decoder, n *node) *node {
	return n.without(func(key string) bool { return strings.HasPrefix(key, "x-") })
}

func (c *Config) check(d *decoder, n *node) {
	d.checkAgentListener(c.Listen, n.get("listen"), "listen")
	c.checkCallers(d, n)
	c.checkStore(d, n)
	c.completeApprovals(d, n.get("approvals"))
	d.checkQuorums()
}

func (c *Config) checkCallers(d *decoder, n *node) {
	if c.Anonymous && len(c.Agents) > 0 {
		d.rejectf(n.get("anonymous"), "anonymous has no effect beside agents, as every caller then needs a token; remove one of the two")
	}
	for _, item := range n.get("hosts").elements() {
		if host, known := d.peek(item); known && !isHost(host) {
			if name, port, err := net.SplitHostPort(host); err != nil || !isHost(name) || !isPort(port) {
				d.rejectf(item, "hosts entry %q is not a host name; write it as in gateway.example.com", item.text)
			}
		}
	}
	for _, item := range n.get("origins").elements() {
		if origin, known := d.peek(item); known {
			if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host {
				d.rejectf(item, "origins entry %q is not an origin; write a scheme and a host with no path, as in https://app.example.com", item.text)
			}
		}
	}
}
