package compensate

import (
	"net/http"
	"testing"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/rules"
)

const shop = `
upstreams:
  shop: {url: "http://127.0.0.1:9000"}
tools:
  charge:
    match: POST /charges
    outcome: {failed: {response.ok: {eq: false}}}
    undo: {request: "POST /refunds/{{response.id}}", done: [409]}
  void:
    match: POST /voids
    outcome: {failed: {response.voided: {eq: false}}}
  log: {match: POST /log, undo: none}
  mail: {match: POST /mail}
`

func shopPolicy(t *testing.T) (*config.Config, *rules.Policy) {
	cfg, problems := config.Parse("gateway.yaml", []byte(shop), config.Options{})
	policy, more := rules.Compile(cfg)
	if len(problems)+len(more) > 0 {
		t.Fatal(problems, more)
	}
	return cfg, policy
}

func post(path string) request.Request {
	return request.Request{Upstream: "shop", Method: http.MethodPost, Path: path}
}

func TestPlanningAStepsUndo(t *testing.T) {
	cfg, policy := shopPolicy(t)
	for _, c := range []struct {
		path, answer string
		want         UndoState
		undoPath     string
	}{
		{"/charges", `{"id":"ch_1"}`, Ready, "/refunds/ch_1"},
		{"/charges", `{}`, Unrenderable, ""},
		{"/log", `{}`, NoUndo, ""},
		{"/mail", `{}`, Missing, ""},
		{"/unmatched", `{}`, Missing, ""},
	} {
		tool, scope, err := policy.Read(new(post(c.path)), request.Caller{})
		if err != nil {
			t.Fatal(err)
		}
		step, undoPath := Step{State: call.Succeeded}, ""
		for _, undo := range step.Plan(cfg, tool, scope, &request.Answer{Status: http.StatusOK, Body: []byte(c.answer)}) {
			undoPath += undo.Request.Path
		}
		if step.Undo() != c.want || undoPath != c.undoPath || step.Planned() != (c.want == Ready) {
			t.Errorf("%s answered %s: the undo is %s, to %q; want %s, to %q", c.path, c.answer, step.Undo(), undoPath, c.want, c.undoPath)
		}
	}
}

func TestWhatAnUndosAnswerMeans(t *testing.T) {
	_, policy := shopPolicy(t)
	for name, c := range map[string]struct {
		path   string
		status int
		body   string
		want   call.State
	}{
		"a success":                         {"/refunds/1", 200, `{}`, call.Succeeded},
		"a refusal":                         {"/refunds/1", 400, `{}`, call.Failed},
		"a status that counts as done":      {"/refunds/1", 409, `{}`, call.Succeeded},
		"a server error":                    {"/refunds/1", 500, `{}`, call.Unknown},
		"what would fail its step":          {"/refunds/1", 200, `{"ok":false}`, call.Unknown},
		"what fails its own tool":           {"/voids", 200, `{"voided":false}`, call.Failed},
		"its own tool overrides its step's": {"/voids", 200, `{"ok":false}`, call.Succeeded},
	} {
		undo := Undo{Request: post(c.path), Done: []int{409}}
		if got := undo.Outcome(policy, request.Caller{}, "charge", &request.Answer{Status: c.status, Body: []byte(c.body)}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
