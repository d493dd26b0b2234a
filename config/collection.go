package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// entries reads a map. Its values learn their Name and Pos from their key.
func (d *decoder) entries(v reflect.Value, n *node, f field) bool {
	if !d.expect(n, ObjectShape, f.key) || !d.filled(len(n.pairs), n, f) {
		return false
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.pairs)))
	for _, p := range n.pairs {
		key := reflect.New(v.Type().Key()).Elem()
		if !d.scalar(key, literal(p.line, p.key), field{key: "the name under " + f.key}) {
			continue
		}
		entry := f
		entry.key = f.key + "." + p.key
		value := reflect.New(v.Type().Elem()).Elem()
		if value.Kind() != reflect.Pointer {
			if d.value(value, p.value.at(p.line), entry) {
				v.SetMapIndex(key, value)
			}
			continue
		}
		// A broken entry is added too, so that references to its name are not also
		// reported as undefined.
		value.Set(reflect.New(value.Type().Elem()))
		setField(value.Elem(), "Name", p.key)
		setField(value.Elem(), "Pos", d.pos(p.line))
		d.value(value.Elem(), p.value.at(p.line), entry)
		v.SetMapIndex(key, value)
	}
	return true
}

func (d *decoder) list(v reflect.Value, n *node, f field) bool {
	items, ok := d.items(n, f)
	if !ok {
		return false
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, len(items)))
	for _, item := range items {
		if element := reflect.New(v.Type().Elem()).Elem(); d.value(element, item, f) {
			v.Set(reflect.Append(v, element))
		}
	}
	return true
}

// items returns the elements of a list. A single value counts as a list of one,
// unless the field has optList.
func (d *decoder) items(n *node, f field) ([]*node, bool) {
	if f.is(optList) && !d.expect(n, ListShape, f.key) {
		return nil, false
	}
	for _, item := range n.elements() {
		if !f.is(optList) && !item.quoted && strings.Contains(item.text, ",") {
			d.rejectf(item, "%s has a comma outside brackets, which makes one value of several; write a list, as in [a, b], or quote the value", f.key)
			return nil, false
		}
	}
	return n.elements(), d.filled(len(n.elements()), n, f)
}

// filled refuses an empty collection, which could mean everything or nothing.
func (d *decoder) filled(length int, n *node, f field) bool {
	if length > 0 || f.is(optEmpty) {
		return true
	}
	if f.is(optRequired) {
		d.rejectf(n, "%s is empty; add an entry", f.key)
	} else {
		d.rejectf(n, "%s is empty, which could mean all or none; add an entry, or remove the key", f.key)
	}
	return false
}

// checkDefined reports each name in n that the section does not define.
func checkDefined[T any](d *decoder, n *node, noun string, defined map[string]T) {
	// Suggesting costs a pass over the names, so it stops when there is enough to read.
	const maxSuggestions = 100
	for _, item := range n.elements() {
		name, known := d.peek(item)
		if _, ok := defined[name]; ok || !known {
			continue
		}
		advice := "; add it under " + noun + "s"
		if len(d.problems) < maxSuggestions && len(defined) > 0 {
			advice = remedy(item.text, slices.Sorted(maps.Keys(defined)))
		}
		d.rejectf(item, "%s %q is not defined%s", noun, item.text, advice)
	}
}

// AsSpelled returns a name as a section spells it, if only its letter case differs from that of one entry.
func AsSpelled[T any](section map[string]T, name string) string {
	var alike []string
	for spelled := range section {
		if strings.EqualFold(spelled, name) {
			alike = append(alike, spelled)
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	return name
}
