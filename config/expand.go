package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	envName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

	errReference = errors.New(`has a "${" that is neither ${NAME} nor ${file:PATH}; write "$${" for a literal one`)
)

// expansion is a scalar after ${NAME} and ${file:PATH} are replaced.
type expansion struct {
	value string
	parts []part
	// unset says that a reference stayed as typed.
	unset bool
}

// part is a stretch of an expansion, with the file it came from, if any.
type part struct {
	text, file string
	// inserted says that a reference stood there.
	inserted bool
}

// text expands a scalar, and reports whether it is usable.
func (d *decoder) text(n *node, f field) (expansion, bool) {
	if !d.expect(n, ScalarShape, f.key) {
		return expansion{}, false
	}
	e, errs := d.expand(n, f.is(optBlank))
	if len(errs) == 0 && isBlank(e.value) && !f.is(optBlank) {
		errs = append(errs, errors.New("is empty; give it a value"))
	}
	for _, err := range errs {
		d.rejectf(n, "%s %v", f.key, err)
	}
	return e, len(errs) == 0
}

// peek returns a scalar's value if it has a usable one, and reports nothing.
func (d *decoder) peek(n *node) (string, bool) {
	if n.shape != ScalarShape || n.broken || n.isNull() {
		return "", false
	}
	e, errs := d.expand(n, false)
	return e.value, len(errs) == 0 && !e.unset && !isBlank(e.value)
}

// expand replaces references once: what they yield is never expanded again.
func (d *decoder) expand(n *node, allowBlank bool) (e expansion, errs []error) {
	if n.verbatim || !strings.Contains(n.text, "${") {
		return expansion{value: n.text}, nil
	}
	end := 0
	for _, span := range reference.FindAllStringIndex(n.text, -1) {
		typed := n.text[span[0]:span[1]]
		if d.expanded > maxExpanded {
			return expansion{}, []error{errors.New("cannot be expanded, as references have yielded more than 32 MiB; use fewer or smaller ones")}
		}
		p, err := d.lookup(typed)
		if err == nil && isBlank(p.text) && !allowBlank {
			err = fmt.Errorf("uses %s, which is empty; give it a value", typed)
		}
		if err != nil && d.opts.AllowUnset && !n.needed && !errors.Is(err, errReference) {
			p, e.unset, d.config.Unset = part{text: typed}, true, true
		} else if err != nil {
			errs = append(errs, err)
		}
		d.expanded += len(p.text)
		e.parts = append(e.parts, part{text: n.text[end:span[0]]}, p)
		end = span[1]
	}
	e.parts = append(e.parts, part{text: n.text[end:]})
	e.value = join(e.parts)
	return e, errs
}

// insertedIn returns what the references in a node, and in those below it, yield.
func (d *decoder) insertedIn(n *node) (inserted []Secret) {
	e, _ := d.expand(n, true) // decoding it has reported any error
	for _, p := range e.parts {
		if p.inserted {
			inserted = append(inserted, NewSecret(p.text))
		}
	}
	for _, item := range n.items {
		inserted = append(inserted, d.insertedIn(item)...)
	}
	for _, member := range n.pairs {
		inserted = append(inserted, d.insertedIn(member.value)...)
	}
	return inserted
}

func (d *decoder) lookup(typed string) (part, error) {
	if typed == "$${" {
		return part{text: "${"}, nil
	}
	name, closed := strings.CutSuffix(typed[len("${"):], "}")
	path, isFile := strings.CutPrefix(name, "file:")
	switch {
	case closed && isFile && path != "" && !strings.Contains(path, "${"):
		file := d.resolve(path)
		data, err := d.readFile(file)
		if err != nil {
			return part{}, fmt.Errorf("uses the file %q, which cannot be read (%w); paths are relative to the config", path, err)
		}
		return part{text: fileValue(data), file: file, inserted: true}, nil
	case closed && envName.MatchString(name):
		text, ok := d.opts.LookupEnv(name)
		if !ok {
			return part{}, fmt.Errorf("uses %s, which is not set; set it in the environment", typed)
		}
		return part{text: text, inserted: true}, nil
	}
	return part{}, errReference
}

// fileValue drops the last line break, which editors and echo add.
func fileValue(data []byte) string { return strings.TrimRight(string(data), "\r\n") }

func join(parts []part) string {
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.text)
	}
	return text.String()
}
