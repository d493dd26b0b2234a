package config

import (
	"regexp"
	"strings"
)

// PostgreSQL says where the shared store is.
type PostgreSQL struct {
	Pos Position `yaml:"-"`
	// URL is a postgres:// or postgresql:// address, with libpq's parameters.
	URL Secret `yaml:"url" config:"required"`
	// Password replaces the one in the url, and needs no percent-encoding.
	Password Secret `yaml:"password"`
	// Schema holds this store's tables and nothing else. Default toolgate.
	Schema string `yaml:"schema" default:"toolgate"`
	// AllowLoss accepts a server that does not sync every write to disk.
	AllowLoss bool `yaml:"allow_loss"`
}

// schemaName has PostgreSQL's limit, past which it would cut a name short without a word.
var schemaName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

func (p *PostgreSQL) check(d *decoder, n *node) {
	// The store reads the rest of the address.
	if scheme, _, found := strings.Cut(strings.TrimSpace(p.URL.text), "://"); p.URL.known() && (!found || scheme != "postgres" && scheme != "postgresql") {
		d.rejectf(n.get("url"), "url is not a PostgreSQL address; write it as in postgres://gateway@127.0.0.1:5432/toolgate")
	}
	if n.has("schema") && !strings.Contains(p.Schema, "${") && (!schemaName.MatchString(p.Schema) || strings.HasPrefix(p.Schema, "pg_")) {
		d.rejectf(n.get("schema"), `schema %q is not usable; give up to 63 letters, digits, "_" and "-", not starting with "pg_"`, p.Schema)
	}
}
