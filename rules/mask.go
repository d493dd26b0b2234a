package rules

import (
	"slices"

	"toolgate/config"
	"toolgate/internal/request"
)

// maskSecrets is the entry under mask that is no field.
const maskSecrets = "secrets"

// Mask says what an agent may not see of an answer.
type Mask struct {
	// Fields are all under response or response_header.
	Fields  []request.Field
	Secrets bool
}

// Empty reports whether the mask hides nothing.
func (m Mask) Empty() bool { return len(m.Fields) == 0 && !m.Secrets }

// and returns a mask that hides what either does.
func (m Mask) and(other Mask) Mask { return m.AndNamed(other.Names()) }

// AndNamed returns a mask that also hides what the Names of another list.
func (m Mask) AndNamed(names []string) Mask {
	for _, name := range names {
		if name == maskSecrets {
			m.Secrets = true
		} else if !slices.ContainsFunc(m.Fields, func(f request.Field) bool { return f.String() == name }) {
			m.Fields = append(slices.Clip(m.Fields), fixedField(name))
		}
	}
	return m
}

// WidestMasks has, for each upstream with any mask, one that hides all that its tools' do.
func (p *Policy) WidestMasks() map[string]Mask {
	widest := map[string]Mask{}
	add := func(t *Tool) {
		if !t.Mask.Empty() {
			widest[t.Upstream.Name] = widest[t.Upstream.Name].and(t.Mask)
		}
	}
	for _, r := range p.routers {
		add(r.unmatched)
	}
	for _, t := range p.tools {
		add(t)
	}
	return widest
}

func (p place) mask(sources []config.Source) (m Mask) {
	for _, source := range sources {
		if source.Text == maskSecrets {
			m.Secrets = true
			continue
		}
		for _, f := range p.at(answered).fields([]config.Source{source}) {
			if f.Root() != request.RootResponse && f.Root() != request.RootResponseHeader {
				p.problems.Addf(source.Pos, "mask hides parts of an answer, and %s is not one; write a field such as response.ssn, or secrets", f)
			}
			m.Fields = append(m.Fields, f)
		}
	}
	return m
}

// Names lists what the mask hides, as a config writes it.
func (m Mask) Names() []string {
	var names []string
	for _, f := range m.Fields {
		names = append(names, f.String())
	}
	if m.Secrets {
		names = append(names, maskSecrets)
	}
	return names
}
