package config

import (
	"path/filepath"
	"time"
)

// Ledger says what is recorded and where checkpoints go.
type Ledger struct {
	// Reads records passed reads, without waiting for the disk. Default true.
	Reads bool `yaml:"reads" default:"true"`
	// Checkpoints is the file that signed checkpoints are appended to.
	// Default: "checkpoints" in DataDir.
	Checkpoints string `yaml:"checkpoints" config:"path"`
	// Witness is a URL to which each checkpoint is also posted.
	Witness Secret `yaml:"witness"`
	// Archive moves old entries out of the store, into files. Without it, the store keeps every entry.
	Archive *Archive `yaml:"archive"`
}

// Archive says when ledger entries leave the store, and where they go.
type Archive struct {
	// Dir is the folder for the files. Every replica must see the same one.
	Dir string `yaml:"dir" config:"required,path"`
	// After is how long an entry stays in the store. Default 30d.
	After time.Duration `yaml:"after" default:"30d"`
}

// ArchiveDir is empty if archiving is off.
func (l *Ledger) ArchiveDir() string {
	if l.Archive == nil {
		return ""
	}
	return l.Archive.Dir
}

func (l *Ledger) check(d *decoder, n *node) {
	if l.Checkpoints == "" {
		l.Checkpoints = d.config.defaultCheckpoints()
	}
	if _, ok := parseWebURL(l.Witness.text); l.Witness.known() && !ok {
		d.rejectf(n.get("witness"), "witness is not an http or https address; write it as in https://witness.example.com/checkpoints")
	}
}

func (c *Config) defaultCheckpoints() string { return filepath.Join(c.DataDir, "checkpoints") }

// MoveData sets DataDir, for a flag, along with the defaults that follow it.
func (c *Config) MoveData(dir string) {
	follows := c.Ledger.Checkpoints == c.defaultCheckpoints()
	c.DataDir = dir
	if follows {
		c.Ledger.Checkpoints = c.defaultCheckpoints()
	}
}
