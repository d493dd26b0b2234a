// Package web is the listener for people: the pages, the admin API and sign-in.
package web

import (
	"crypto/rand"
	"net/http"
	"runtime"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"toolgate/config"
	"toolgate/internal/console"
	"toolgate/internal/health"
	"toolgate/internal/login"
	"toolgate/internal/refusal"
	"toolgate/internal/review"
	"toolgate/internal/signin"
	"toolgate/internal/wire"
)

// Options are a Console's parts, and the settings that no reload changes.
type Options struct {
	Queries   *console.Queries
	Decisions *review.Decisions
	Sessions  *signin.Sessions
	Health    *health.Monitor
	Logins    *login.Keeper

	// URL is the listener's own address.
	URL string
	Log zerolog.Logger
}

// Console serves the admin listener.
type Console struct {
	http.Handler
	Options
	// linkToken signs in the operator while no reviewers are configured.
	linkToken string
	// hashing bounds the passwords being checked, to leave processors for agents.
	hashing   *semaphore.Weighted
	discovery discovery
	inbox     *console.Inbox
}

// New returns a Console over its parts.
func New(opts Options) *Console {
	c := &Console{inbox: opts.Queries.NewInbox(), Options: opts, linkToken: rand.Text(), hashing: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))}
	c.Handler = c.routes()
	return c
}

func (c *Console) routes() chi.Router {
	router := chi.NewRouter()
	router.Use(routeEscaped, c.limitBodies, c.secure)
	noRoute := func(w http.ResponseWriter, r *http.Request) { c.fail(w, request{Request: r}, errNoRoute) }
	router.NotFound(noRoute)
	router.MethodNotAllowed(noRoute)
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	router.Get("/readyz", c.ready)
	c.signInRoutes(router)
	router.Route(apiRoot, c.apiRoutes)
	c.pageRoutes(router)
	return router
}

// SignInLink is empty where reviewers are configured.
func (c *Console) SignInLink() string {
	if c.config().HasReviewers() {
		return ""
	}
	return c.config().Admin.PublicURL(c.URL) + signInPath + "?token=" + c.linkToken
}

func (c *Console) ready(w http.ResponseWriter, r *http.Request) {
	if err := c.Health.Ready(r.Context()); err != nil {
		http.Error(w, string(refusal.From(err, c.Log).Code), http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ready\n"))
}

func (c *Console) config() *config.Config { return c.Queries.Setup().Config }

// fail answers a browser with a page, and a program with JSON.
func (c *Console) fail(w http.ResponseWriter, r request, err error) {
	refused := refusal.From(err, c.Log)
	if !strings.HasPrefix(r.URL.Path, apiRoot) && r.URL.Path != eventsPath {
		c.failPage(w, r, refused)
		return
	}
	problem := wire.NewProblem(refused, nil)
	if problem.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	problem.Write(w)
}
