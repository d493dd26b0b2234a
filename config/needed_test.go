package config

import "testing"

func TestAnUnsetNameIsAProblemOnlyWhereItIsNeeded(t *testing.T) {
	_, problems := Parse("gateway.yaml", []byte(`secret: ${SECRET}
redis: {url: "redis://127.0.0.1", cluster: true, addresses: ["${NODE}"]}
ledger: {checkpoints: "${FILE}", witness: "${WITNESS}"}
upstreams: {shop: {url: "${SHOP}"}}
`), Options{AllowUnset: true, Needed: []string{"redis", "postgres", "ledger.checkpoints"}, LookupEnv: func(string) (string, bool) { return "", false }})
	equal(t, "problems", problems.Error(), `gateway.yaml:2: addresses uses ${NODE}, which is not set; set it in the environment
gateway.yaml:3: checkpoints uses ${FILE}, which is not set; set it in the environment`)
}
