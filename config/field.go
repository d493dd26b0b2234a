package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is one key of a section, as its struct tags describe it:
//
//	yaml:"key"       its name; "-" for none, ",inline" to lift a struct's keys
//	default:"30s"    read as if typed, where the key is absent and nothing is inherited
//	for:"mcp"        the protocols or kinds of rule that it belongs to
//	config:"a,b"     options
type field struct {
	key      string
	index    []int
	fallback string
	variants []string
	options  []string
}

// The options of a config tag. On a list or a map they reach the elements too.
const (
	optRequired = "required" // the key must be given
	optPath     = "path"     // resolved against the config's folder
	optZero     = "zero"     // a number or duration may be 0
	optStatus   = "status"   // a number is an HTTP status
	optEmpty    = "empty"    // a list or map may be empty
	optBlank    = "blank"    // text may be empty
	optQuery    = "query"    // a URL may have a query
	optList     = "list"     // one element may not stand in for the list
)

func (f field) is(option string) bool { return slices.Contains(f.options, option) }

func (f field) belongsTo(variant string) bool {
	return f.variants == nil || slices.Contains(f.variants, variant)
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, sf := range reflect.VisibleFields(t) {
		key := sf.Tag.Get("yaml")
		if key == "" || key == "-" || key == ",inline" {
			continue
		}
		f := field{key: key, index: sf.Index, fallback: sf.Tag.Get("default"), options: strings.Split(sf.Tag.Get("config"), ",")}
		if variants, ok := sf.Tag.Lookup("for"); ok {
			f.variants = strings.Split(variants, ",")
		}
		fields = append(fields, f)
	}
	fieldCache.Store(t, fields)
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

func names[T ~string](values ...T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}
