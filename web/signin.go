package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/password"
	"toolgate/internal/refusal"
	"toolgate/internal/signin"
	"toolgate/internal/wire"
)

const (
	signInPath = "/signin"
	// maxQueued is how long a sign-in waits for its turn to be checked.
	maxQueued   = 10 * time.Second
	browserLife = 365 * 24 * time.Hour
)

var (
	errWrongPassword = refusal.New(refusal.Unauthenticated, "The name or the password is wrong.")
	errStaleLink     = refusal.New(refusal.Unauthenticated, "This link no longer signs anyone in. The gateway prints a new one each time it starts with no reviewers.")
)

// signInForm is what templates/signin.html shows.
type signInForm struct {
	Name, Next, Problem string
	// Link and Passwords say which ways in there are.
	Link, Passwords bool
	// Ended says that a form was sent after its session had ended.
	Ended bool
	// SSO is the URL that starts single sign-on, if there is any.
	SSO string
}

func (c *Console) signInRoutes(router chi.Router) {
	router.Get(signInPath, c.signInPage)
	router.Post(signInPath, c.signInByPassword)
	router.Get(ssoPath, c.serveSSO(c.beginSSO))
	router.Get(callbackPath, c.serveSSO(c.finishSSO))
	router.Post("/signout", c.signOut)
}

func (c *Console) showSignIn(w http.ResponseWriter, status int, form signInForm) {
	cfg := c.config()
	form.Next, form.Link = localPath(form.Next), !cfg.HasReviewers()
	if cfg.OIDC != nil { // the flow's cookie must be set where the provider sends people back
		form.SSO = c.publicURL().String() + ssoPath + "?" + url.Values{"next": {form.Next}}.Encode()
	}
	for _, reviewer := range cfg.Reviewers {
		form.Passwords = form.Passwords || reviewer.Password.IsSet()
	}
	c.render(w, status, page{Template: "signin", Title: "Sign in", Data: form})
}

func (c *Console) refuseSignIn(w http.ResponseWriter, form signInForm, err error) {
	refused := refusal.From(err, c.Log)
	form.Problem = forPeople(refused)
	c.showSignIn(w, wire.NewProblem(refused, nil).Status, form)
}

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	form := signInForm{Next: query.Get("next"), Ended: query.Has("ended")}
	switch _, err := c.identify(r); {
	case c.isLinkToken(query.Get("token")):
		if wanted, _ := url.QueryUnescape(c.cookie(r, wantedCookie)); wanted != "" { // what cannot be read leads to the inbox
			form.Next = cmp.Or(form.Next, wanted)
			c.setCookie(w, r, wantedCookie, "", 0)
		}
		if err := c.startSession(w, r, signin.Proof{Origin: approvals.FromLink}, form.Next); err != nil {
			c.refuseSignIn(w, form, err)
		}
	case err == nil:
		goTo(w, form.Next)
	case query.Has("token"):
		c.refuseSignIn(w, form, errStaleLink)
	default:
		if !c.config().HasReviewers() && form.Next != "" {
			c.setCookie(w, r, wantedCookie, url.QueryEscape(localPath(form.Next)), handoverLife)
		}
		c.showSignIn(w, http.StatusOK, form)
	}
}

func (c *Console) signInByPassword(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	fields, _ := url.ParseQuery(string(body)) // what cannot be read is not the password
	form := signInForm{Name: strings.TrimSpace(fields.Get("name")), Next: fields.Get("next")}
	if err != nil {
		c.refuseSignIn(w, form, err)
		return
	}
	name := config.AsSpelled(c.config().Reviewers, form.Name) // phones write Alice for alice
	proof, wait, err := c.checkPassword(r, name, fields.Get("password"))
	if err == nil && wait > 0 {
		seconds := strconv.Itoa(int(wait.Seconds()) + 1)
		w.Header().Set("Retry-After", seconds)
		form.Problem = "There have been too many tries under this name. Wait " + seconds + " s, and try again."
		c.showSignIn(w, http.StatusTooManyRequests, form)
		return
	}
	if err == nil {
		id := rand.Text()
		c.setCookie(w, r, browserCookie, id+"."+c.browserMark(name, id), browserLife)
		err = c.startSession(w, r, proof, form.Next)
	}
	if err != nil {
		c.refuseSignIn(w, form, err)
	}
}

// checkPassword returns a proof, or how long to wait before the next try.
func (c *Console) checkPassword(r *http.Request, name, typed string) (proof signin.Proof, wait time.Duration, err error) {
	queued, cancel := context.WithTimeout(r.Context(), maxQueued)
	defer cancel()
	if c.hashing.Acquire(queued, 1) != nil {
		return proof, 0, refusal.New(refusal.Overloaded, "Too many people are signing in at once. Try again.")
	}
	defer c.hashing.Release(1)

	browser := c.knownBrowser(r, name)
	if wait, err = c.Sessions.TryPassword(r.Context(), name, browser); err != nil || wait > 0 {
		return proof, wait, err
	}
	reviewers := c.config().Reviewers
	setting, right := password.Check(reviewers, name, typed)
	if !right {
		event := c.Log.Warn().Str("from", r.RemoteAddr)
		if reviewers[name] != nil { // any other name may be a password in the wrong box
			event.Str("reviewer", name)
		}
		event.Msg("a sign-in failed")
		return proof, 0, errWrongPassword
	}
	return signin.Proof{Origin: approvals.FromPassword, Name: name, Basis: setting}, 0, c.Sessions.ForgiveTries(r.Context(), name, browser)
}

// knownBrowser names a browser that has signed in under the name and its present
// password. Its tries are counted apart, so that nobody can lock a reviewer out
// by guessing.
func (c *Console) knownBrowser(r *http.Request, name string) string {
	if id, mark, _ := strings.Cut(c.cookie(r, browserCookie), "."); isSecret(mark, c.browserMark(name, id)) {
		return id
	}
	return ""
}

func (c *Console) browserMark(name, id string) string {
	var setting string
	if reviewer := c.config().Reviewers[name]; reviewer != nil {
		setting = reviewer.Password.Value()
	}
	return c.Sessions.Digest("browser", name, setting, id).String()
}
