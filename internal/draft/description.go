package draft

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-openapi/jsonpointer"
	"gopkg.in/yaml.v3"
)

// undescribed is the extension that takes the place of a $ref to nothing.
const undescribed = "x-toolgate-undescribed"

// parseDescription reads OpenAPI 3, or Swagger 2 as if it were that, from JSON or YAML.
// It also returns the references that lead to nothing.
func parseDescription(data []byte) (spec *openapi3.T, dangling []string, err error) {
	document, err := decode(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err == nil {
		found := map[string]bool{}
		markDangling(document, document, found)
		dangling = slices.Sorted(maps.Keys(found))
		spec, err = load(document)
	}
	if external, ok := errors.AsType[*openapi3.DisallowedExternalRefError](err); ok {
		return nil, nil, fmt.Errorf("the description refers to another document, %q, which is never read; bundle it into one file first", external.Ref)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("this is not an OpenAPI 3 description or a Swagger 2 one, or it has a mistake: %w", err)
	}
	return spec, dangling, nil
}

func decode(data []byte) (document map[string]any, err error) {
	if json.Valid(data) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&document)
	} else {
		err = yaml.Unmarshal(data, &document)
	}
	simplify(document)
	return document, err
}

func load(document map[string]any) (*openapi3.T, error) {
	_, isSwagger := document["swagger"]
	if !isSwagger && !strings.HasPrefix(fmt.Sprint(document["openapi"]), "3") {
		return nil, errors.New(`it has neither "openapi: 3.x" nor "swagger: 2.0"`)
	}
	// A draft reads none of these, so a slip in one, such as an unquoted version, should not stop it.
	document["openapi"] = fmt.Sprint(document["openapi"])
	delete(document, "swagger")
	delete(document, "securityDefinitions")
	if info, ok := document["info"].(map[string]any); ok {
		delete(info, "version")
	}
	data, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	if !isSwagger {
		return openapi3.NewLoader().LoadFromData(data)
	}
	var spec openapi2.T
	if err := json.Unmarshal(data, &spec); err != nil {
		return nil, err
	}
	if slices.Contains(spec.Schemes, "https") {
		spec.Schemes = []string{"https"}
	}
	return openapi2conv.ToV3(&spec)
}

// markDangling replaces each $ref to nothing below a value, for which the library would refuse the whole document.
func markDangling(document map[string]any, value any, found map[string]bool) {
	switch value := value.(type) {
	case map[string]any:
		if ref, ok := value["$ref"].(string); ok && strings.HasPrefix(ref, "#/") && !leadsSomewhere(document, ref) {
			delete(value, "$ref")
			value[undescribed], found[ref] = true, true
		}
		for _, member := range value {
			markDangling(document, member, found)
		}
	case []any:
		for _, element := range value {
			markDangling(document, element, found)
		}
	}
}

func leadsSomewhere(document map[string]any, ref string) bool {
	pointer, err := jsonpointer.New(unescape(ref[1:]))
	if err != nil {
		return false
	}
	target, _, err := pointer.Get(document)
	return err == nil && target != nil
}

// simplify rewrites what descriptions have and the library cannot read: keys that YAML
// took for numbers, and a list of schemas under "items", as Slack's description has.
func simplify(value any) any {
	switch value := value.(type) {
	case map[any]any:
		object := map[string]any{}
		for key, member := range value {
			object[fmt.Sprint(key)] = member
		}
		return simplify(object)
	case map[string]any:
		if schemas, ok := value["items"].([]any); ok {
			value["items"] = map[string]any{"allOf": schemas}
		}
		for key, member := range value {
			value[key] = simplify(member)
		}
	case []any:
		for i, element := range value {
			value[i] = simplify(element)
		}
	}
	return value
}
