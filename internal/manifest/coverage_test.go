package manifest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"toolgate/config"
)

// leftOut lists, as Type.Field, the settings that are not in the manifest. A new
// one belongs here only if it has no say in what may be called or approved.
var leftOut = map[string][]string{
	"where and how it is deployed": {
		"Config.Listen", "Config.TLS", "Config.Admin", "Config.DataDir", "Config.Secret", "Config.PreviousSecret",
		"Config.Tracing", "Redis.URL", "Redis.Password", "Redis.TLS", "Redis.Sentinel", "Redis.Cluster", "Redis.Addresses", "Redis.Prefix",
		"PostgreSQL.URL", "PostgreSQL.Password", "PostgreSQL.Schema",
		"Ledger.Checkpoints", "Archive.Dir", "ClientTLS.Key",
	},
	"tuning": {
		"Upstream.Timeout", "Sagas.UndoBackoff", "Sagas.SettleWait", "Destination.Attempts", "Destination.Timeout",
		"Limits.Answer", "Limits.Memory", "Limits.HeaderTimeout", "Limits.BodyTimeout",
	},
	"not a setting": {
		"Config.Path", "Config.Unset", "Config.Tests", "Rule.SchemaPath", "Request.TypedLine", "Request.Inserted", "Budget.ForEveryTool",
		"Agent.Name", "Reviewer.Name", "Upstream.Name", "Tool.Name", "Budget.Name", "Destination.Name", "URL.Parsed",
	},
	"shown as typed instead": {"Upstream.Command"},
}

// harmless lists the settings in the manifest that Verify lets change either way.
var harmless = []string{"Tool.Summary", "Rule.Reason", "Rule.Message", "Approval.Wait", "ApprovalOverride.Wait"}

// filler gives every setting of a config a value, and lists them.
type filler struct {
	settings []setting
	inside   []reflect.Type
}

type setting struct {
	// names are the Type.Field of everything on the way to it.
	names []string
	// set gives it its first value, or else another.
	set func(other bool)
}

func (f *filler) fill(v reflect.Value, names []string, stored func()) {
	choose := func(first, second any) {
		set := func(other bool) {
			v.Set(reflect.ValueOf(map[bool]any{false: first, true: second}[other]).Convert(v.Type()))
			stored()
		}
		set(false)
		f.settings = append(f.settings, setting{names, set})
	}
	switch v.Interface().(type) {
	case config.Position:
		return
	case config.Secret:
		choose(config.NewSecret("x"), config.Secret{})
		return
	case config.Tokens:
		choose(config.Tokens{config.NewSecret("x")}, config.Tokens{config.NewSecret("x"), config.NewSecret("y")})
		return
	case config.Scalar:
		choose(config.Scalar{Text: "1", Kind: config.Number}, config.Scalar{Text: "2", Kind: config.Number})
		return
	case config.Node:
		choose(config.Node{Shape: config.ListShape}, config.Node{Shape: config.ObjectShape})
		return
	case config.Level:
		choose(config.High, config.Medium)
		return
	case config.Kind:
		choose(config.KindShell, config.KindFile)
		return
	case config.Mode:
		choose(config.Enforce, config.Shadow)
		return
	case config.By:
		choose(config.ByReviewers, config.ByOwner)
		return
	case config.MarksPer:
		choose(config.PerSession, config.PerAgent)
		return
	case config.Effect:
		choose(config.Write, config.Read)
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		f.inside = append(f.inside, v.Type())
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && !isLeftOut(v.Type().Name()+"."+field.Name) {
				f.fill(v.Field(i), append(slices.Clip(names), v.Type().Name()+"."+field.Name), stored)
			}
		}
		f.inside = f.inside[:len(f.inside)-1]
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem(), names, stored)
	case reflect.Slice:
		// A type that holds itself is filled two deep.
		if len(f.inside)-len(without(f.inside, []reflect.Type{v.Type().Elem()})) < 2 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			f.fill(v.Index(0), names, stored)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		new(filler).fill(key, nil, func() {})
		v.Set(reflect.MakeMap(v.Type()))
		f.fill(value, names, func() { v.SetMapIndex(key, value); stored() })
	case reflect.String:
		switch {
		case slices.Contains(names, "Tool.Match"):
			choose("POST /a", "POST /b")
		case slices.Contains(names, "Test.Field"), slices.Contains(names, "Rule.Field"):
			choose(strings.Join(names, "."), "y") // distinct, or one rule would stand in for another
		case slices.Contains(names, "Upstream.TLS"):
			choose("x", "")
		default:
			choose("x", "y")
		}
	case reflect.Bool:
		on := !slices.Contains(names, "Breaker.Off") // or the breaker's other settings would not count
		choose(on, !on)
	default:
		choose(1, 2)
	}
}

func isLeftOut(name string) bool {
	for _, names := range leftOut {
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
}

func TestEverySettingIsInTheManifestAndIsCompared(t *testing.T) {
	var cfg config.Config
	var f filler
	f.fill(reflect.ValueOf(&cfg).Elem(), nil, func() {})
	// A manifest shares memory with its config, which is about to change.
	snapshot := func() *Manifest {
		data, err := Build(&cfg).IndentedJSON()
		if err != nil {
			t.Fatal(err)
		}
		m, err := Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	first := snapshot()
	if findings := Verify(first, first).Findings; len(findings) > 0 {
		t.Fatalf("a manifest differs from itself: %v", findings)
	}
	if len(f.settings) < 100 {
		t.Fatalf("only %d settings were found", len(f.settings))
	}
	for _, s := range f.settings {
		s.set(true)
		second := snapshot()
		s.set(false)
		switch found := len(Verify(first, second).Findings) + len(Verify(second, first).Findings); {
		case first.Sum() == second.Sum():
			t.Errorf("%v is not in the manifest: add it to policy.go and build.go, or else to leftOut", s.names)
		case found == 0 && len(without(s.names, harmless)) == len(s.names):
			t.Errorf("%v may change either way without a finding", s.names)
		}
	}
}
