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
	// Fields are all under response.
	Fields  []request.Field
	Secrets bool
}

// and returns a mask that hides what either does.
func (m Mask) and(other Mask) Mask {
	return Mask{Fields: slices.Concat(m.Fields, other.Fields), Secrets: m.Secrets || other.Secrets}
}

func (p place) mask(sources []config.Source) (m Mask) {
	for _, source := range sources {
		if source.Text == maskSecrets {
			m.Secrets = true
			continue
		}
		for _, f := range p.at(answered).fields([]config.Source{source}) {
			if f.Root() != request.RootResponse {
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
