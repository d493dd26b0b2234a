package manifest

import "testing"

func TestAllowingAMethodOverrideWidens(t *testing.T) {
	with := func(allowed string) *Manifest {
		return compiled(t, "upstreams: {a: {url: 'http://127.0.0.1:9', method_override: "+allowed+"}}")
	}
	if found := Verify(with("false"), with("true")).Findings; len(found) != 1 || found[0].Code != SafeguardWeakened {
		t.Errorf("allowing it: got %v", found)
	}
	if found := Verify(with("true"), with("false")).Findings; len(found) != 0 {
		t.Errorf("refusing it again: got %v", found)
	}
}
