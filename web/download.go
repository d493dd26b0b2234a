package web

import (
	"fmt"
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"

	"toolgate/internal/call"
	"toolgate/internal/console"
)

// attachment sets its headers at the first write, so that an error before it can
// still be answered as one.
type attachment struct {
	w                 http.ResponseWriter
	name, contentType string
	started           bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.started {
		a.started = true
		a.w.Header().Set("Content-Type", a.contentType)
		a.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", a.name))
	}
	return a.w.Write(p)
}

// attach answers with a file that write fills.
func (c *Console) attach(w http.ResponseWriter, name, contentType string, write func(io.Writer) error) error {
	out := &attachment{w: w, name: name, contentType: contentType}
	err := write(out)
	if err != nil && out.started {
		c.Log.Warn().Err(err).Str("file", name).Msg("a download was cut short")
		panic(http.ErrAbortHandler) // half a file must not look whole
	}
	return err
}

// downloadCall takes neither the type nor the name from the agent, so no browser
// renders the file, even once it is saved.
func (c *Console) downloadCall(w http.ResponseWriter, r request) error {
	part := chi.URLParam(r.Request, "part")
	return c.attach(w, r.id+"-"+part+".txt", "application/octet-stream", func(out io.Writer) error {
		return c.Queries.Download(r.Context(), r.reviewer, r.callID(), console.Part(part), out)
	})
}

func downloadLink(id call.ID, part console.Part) string {
	return apiRoot + "/calls/" + string(id) + "/download/" + string(part)
}
