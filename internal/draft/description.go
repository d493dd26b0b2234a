package draft

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"
)

var swaggerKeyInYAML = regexp.MustCompile(`(?m)^["']?swagger["']?[ \t]*:`)

// parseDescription reads OpenAPI 3, or Swagger 2 as if it were that, from JSON or YAML.
func parseDescription(data []byte) (*openapi3.T, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	parse := openapi3.NewLoader().LoadFromData
	if swaggerKeyInYAML.Match(data) || gjson.ValidBytes(data) && gjson.GetBytes(data, "swagger").Exists() {
		parse = parseSwagger
	}
	spec, err := parse(data)
	if external, ok := errors.AsType[*openapi3.DisallowedExternalRefError](err); ok {
		return nil, fmt.Errorf("the description refers to another document, %q, which is never read; bundle it into one file first", external.Ref)
	}
	if err == nil && !strings.HasPrefix(spec.OpenAPI, "3") {
		err = errors.New(`it has neither "openapi: 3.x" nor "swagger: 2.0"`)
	}
	if err != nil {
		return nil, fmt.Errorf("this is not an OpenAPI 3 description or a Swagger 2 one, or it has a mistake: %w", err)
	}
	return spec, nil
}

func parseSwagger(data []byte) (*openapi3.T, error) {
	decode := yaml.Unmarshal
	if json.Valid(data) {
		decode = json.Unmarshal
	}
	var document map[string]any
	if err := decode(data, &document); err != nil {
		return nil, err
	}
	// A draft reads none of these, so a slip in one, such as an unquoted version, should not stop it.
	delete(document, "swagger")
	delete(document, "securityDefinitions")
	if info, ok := document["info"].(map[string]any); ok {
		delete(info, "version")
	}
	data, err := json.Marshal(plainSwagger(document))
	if err != nil {
		return nil, err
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

// plainSwagger rewrites what Swagger allows and the library cannot read: keys that YAML
// took for numbers, and a list of schemas under "items", as Slack's description has.
func plainSwagger(value any) any {
	switch value := value.(type) {
	case map[any]any:
		object := map[string]any{}
		for key, member := range value {
			object[fmt.Sprint(key)] = member
		}
		return plainSwagger(object)
	case map[string]any:
		if schemas, ok := value["items"].([]any); ok {
			value["items"] = map[string]any{"allOf": schemas}
		}
		for key, member := range value {
			value[key] = plainSwagger(member)
		}
	case []any:
		for i, element := range value {
			value[i] = plainSwagger(element)
		}
	}
	return value
}
