package draft

import (
	"bytes"
	_ "embed"
	"text/template"
)

//go:embed coding.yaml.tmpl
var codingLayout string

// Coding is a config for the hooks of the coding agents on one laptop.
type Coding struct {
	Listen, AdminListen string
	// TokenFile and Data are beside the config.
	TokenFile, Data string
	// Program is the name of the gateway's command.
	Program string
	// Guard has the paths on this laptop with which an agent could switch its guard off.
	Guard []string
}

// YAML writes the config.
func (c Coding) YAML() ([]byte, error) {
	var out bytes.Buffer
	err := template.Must(template.New("coding").Funcs(template.FuncMap{"quote": quote}).Parse(codingLayout)).Execute(&out, c)
	return out.Bytes(), err
}
