package schemarule

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"toolgate/rules/finding"
)

// describe names one failing field, the same one each time. The library's own messages quote values.
func describe(failure *jsonschema.ValidationError) string {
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		first := ""
		for _, cause := range failure.Causes {
			if text := describe(cause); first == "" || text < first {
				first = text
			}
		}
		if first != "" {
			return first
		}
	}
	member, problem := explain(failure.ErrorKind)
	if len(failure.InstanceLocation)+len(member) == 0 {
		return "The body " + problem + "."
	}
	field := strings.Join(slices.Concat([]string{"body"}, failure.InstanceLocation, member), ".")
	return "The field " + finding.Quote(field) + " " + problem + "."
}

// explain words a failure, and names the member it is about if that is not the value itself.
func explain(failure jsonschema.ErrorKind) (member []string, problem string) {
	switch k := failure.(type) {
	case *kind.Required:
		return k.Missing[:1], "is required"
	case *kind.DependentRequired:
		return k.Missing[:1], "is required"
	case *kind.AdditionalProperties:
		return []string{slices.Min(k.Properties)}, "is not allowed"
	case *kind.FalseSchema:
		return nil, "is not allowed"
	case *kind.Type:
		return nil, "must be of type " + strings.Join(k.Want, " or ")
	case *kind.Enum:
		return nil, "must be one of " + listed(k.Want...)
	case *kind.Const:
		return nil, "must be " + listed(k.Want)
	case *kind.Pattern:
		return nil, "must match the pattern " + finding.Quote(k.Want)
	case *kind.MinLength:
		return nil, fmt.Sprintf("must have a length of at least %d", k.Want)
	case *kind.MaxLength:
		return nil, fmt.Sprintf("must have a length of at most %d", k.Want)
	case *kind.MinItems:
		return nil, fmt.Sprintf("must list at least %d", k.Want)
	case *kind.MaxItems:
		return nil, fmt.Sprintf("must list at most %d", k.Want)
	case *kind.Format:
		return nil, "must have the format " + k.Want
	case *kind.Minimum:
		return nil, "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return nil, "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return nil, "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return nil, "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return nil, "must be a multiple of " + decimal(k.Want)
	}
	if keyword := failure.KeywordPath(); len(keyword) > 0 {
		return nil, fmt.Sprintf("does not meet the schema's %q", keyword[0])
	}
	return nil, "does not meet the schema"
}

// listed writes out values of the schema, unless they are too long for a message.
func listed(values ...any) string {
	const longest = 200
	list, err := json.Marshal(values)
	if err != nil || len(list) > longest {
		return "what the schema lists"
	}
	return string(list[1 : len(list)-1])
}

func decimal(number *big.Rat) string {
	places, _ := number.FloatPrec()
	return number.FloatString(places)
}
