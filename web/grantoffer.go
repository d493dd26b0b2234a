package web

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// This file is the grant that a call's page offers beside Approve. Its inputs belong to the same form as Approve,
// but only a button of its own gives it. That button is drawn with the sentence of what the grant
// covers, and carries a digest of that, so that no terms are given whose sentence was not shown.

// The names of its inputs.
const (
	grantWanted  = "grant"
	grantFor     = "grant.for"
	grantCalls   = "grant.calls"
	grantSession = "grant.session"
	grantVary    = "grant.vary"
	grantShown   = "shown"
)

// The terms that a page starts with, where the config allows as much.
const usualGrantFor, usualGrantCalls = time.Hour, 20

// grantOffer is what the template "grantOffer" draws.
type grantOffer struct {
	*review.GrantChoices
	// Wanted says that the reviewer has ticked it. For and Calls are as typed.
	Wanted, HasSession, Session bool
	For, Calls                  string
	Vary                        []varyChoice
	// OthersOffered says that an earlier approval came with one.
	OthersOffered bool
	Cover         grantCover
}

type varyChoice struct {
	Field, Key string
	Ticked     bool
}

// grantCover is what the template "grantCover" draws. It has a preview, or why there is none, once one has been asked for.
type grantCover struct {
	Call call.ID
	*review.GrantPreview
	Problem string
}

// Digest stands for the terms and for what was said of them. It leaves out how many calls wait, which a busy agent never stops changing.
func (g grantCover) Digest() string {
	return digest(append([]string{g.Sentence, fmt.Sprint(g.Given, g.Offer.For, g.Offer.Calls, g.Offer.Session)}, g.Offer.Vary...)...)
}

// Version changes with anything that the template draws.
func (g grantCover) Version() string {
	if g.GrantPreview == nil {
		return digest(g.Problem)
	}
	return digest(g.Digest(), fmt.Sprint(g.Releases, g.ReleasesMore))
}

// fieldKey stands for a field in a form, since a browser would alter some of the characters that a name may have.
func fieldKey(field string) string { return base64.RawURLEncoding.EncodeToString([]byte(field)) }

// typedDuration is a duration as a person would type it.
func typedDuration(d time.Duration) string {
	return strings.NewReplacer(" min", "m", " ", "").Replace(display.Duration(d))
}

// fillGrantOffer counts the waiting calls only for a reviewer who has asked for a grant, since that reads them all.
func (c *Console) fillGrantOffer(r request, v *callView) {
	rec := v.Call
	if !v.Asking() || v.NoApproval != "" || v.Tool == nil {
		return
	}
	if terms, _ := v.Tool.Approval(rec.Risk); !terms.Grants.Allowed() {
		return
	}
	choices, err := c.Decisions.GrantChoices(r.Context(), r.reviewer, rec.ID)
	if err != nil {
		v.NoGrant = forPeople(refusal.From(err, c.Log))
		return
	}
	o := &grantOffer{
		GrantChoices: choices, Wanted: r.form.Has(grantWanted), HasSession: rec.Attribution.Session != "", Session: true,
		For: typedDuration(min(usualGrantFor, choices.Bounds.For)), Calls: strconv.Itoa(min(usualGrantCalls, choices.Bounds.Calls)),
		OthersOffered: len(rec.Hold.Approvals) > 0, Cover: grantCover{Call: rec.ID},
	}
	if r.form.Has(grantFor) {
		o.For, o.Calls, o.Session = r.form.Get(grantFor), r.form.Get(grantCalls), r.form.Has(grantSession)
	}
	for _, field := range choices.CanVary {
		o.Vary = append(o.Vary, varyChoice{field, fieldKey(field), slices.Contains(r.form[grantVary], fieldKey(field))})
	}
	if v.Offer = o; o.Wanted {
		o.Cover = c.describeCover(r, r.form)
	}
}

// readOffer takes no empty input for the most that is allowed, as the API takes a missing field.
func readOffer(form url.Values) (*approvals.Offer, error) {
	calls, err := strconv.Atoi(strings.TrimSpace(form.Get(grantCalls)))
	if err != nil {
		return nil, refusal.New(refusal.InvalidRequest, "A grant covers a whole number of calls, such as 20, not %.40q.", form.Get(grantCalls))
	}
	offer := wire.GrantOffer{For: new(form.Get(grantFor)), Calls: &calls, Session: form.Has(grantSession)}
	for _, key := range form[grantVary] {
		field, err := base64.RawURLEncoding.DecodeString(key)
		if err != nil {
			return nil, refusal.New(refusal.InvalidRequest, "The fields that may vary cannot be read. Open the call again.")
		}
		offer.Vary = append(offer.Vary, string(field))
	}
	return offer.Offer()
}

func (c *Console) describeCover(r request, form url.Values) grantCover {
	cover := grantCover{Call: r.callID()}
	asked, err := readOffer(form)
	if err == nil {
		cover.GrantPreview, err = c.Decisions.PreviewGrant(r.Context(), r.reviewer, cover.Call, *asked)
	}
	if err != nil {
		cover.GrantPreview, cover.Problem = nil, forPeople(refusal.From(err, c.Log))
	}
	return cover
}

// coverPage is what static/grant.js fetches while the reviewer chooses.
func (c *Console) coverPage(r request) (page, error) {
	return page{Template: "cover", Title: "What a grant would cover", Data: c.describeCover(r, r.query)}, nil
}

var errCoverNotShown = refusal.New(refusal.InvalidRequest,
	"Nothing was done, because the grant is no longer the one that your page described. Read what it covers now, and give it again if you agree.")

func (c *Console) giveGrantFromForm(r request) (outcome, error) {
	if !r.form.Has(grantWanted) {
		return outcome{}, refusal.New(refusal.InvalidRequest, "Nothing was done, because the grant is not ticked. Tick it, or press Approve for this call alone.")
	}
	asked, err := readOffer(r.form)
	if err = cmp.Or(err, c.refuseEdits(r)); err != nil {
		return outcome{}, err
	}
	change, err := c.changeCall(r, r.callID(), func() (*call.Call, error) {
		if err := c.checkShown(r, *asked); err != nil {
			return nil, err
		}
		return c.Decisions.ApproveAndOffer(r.Context(), r.reviewer, r.callID(), r.form.Get("fingerprint"), r.form.Get("comment"), asked)
	})
	if err != nil {
		return outcome{}, err
	}
	return outcome{callLink(r.callID()), []notice{reportApproval(change).about("this call"), c.reportGrant(r, change.now)}}, nil
}

// checkShown lets a second click through. A reviewer who has approved can give nothing more.
func (c *Console) checkShown(r request, asked approvals.Offer) error {
	if rec, err := c.Queries.Call(r.Context(), r.reviewer, r.callID()); err != nil || rec.Hold.ApprovedBy(r.reviewer) {
		return err
	}
	preview, err := c.Decisions.PreviewGrant(r.Context(), r.reviewer, r.callID(), asked)
	if err == nil && r.form.Get(grantShown) != (grantCover{GrantPreview: preview}).Digest() {
		return errCoverNotShown
	}
	return err
}

// reportGrant says what came of an offer.
func (c *Console) reportGrant(r request, rec *call.Call) notice {
	switch {
	case rec.Hold.Granted == "" && rec.State == call.Held:
		return notice{Tone: warn, Title: "No grant is given yet.", Text: "It takes effect only if the others who approve this call offer one too."}
	case rec.Hold.Granted == "":
		return notice{Tone: warn, Title: "No grant was given.", Text: "Not everyone who approved this call offered one."}
	}
	n := notice{Tone: good, Title: "The grant was given.", Lasting: true, Links: []link{{grantLink(rec.Hold.Granted), "See the grant"}}}
	g, _ := c.Queries.Grant(r.Context(), r.reviewer, rec.Hold.Granted) // that it was given is worth saying by itself
	if g == nil {
		return n
	}
	switch released, whole, err := c.Queries.Released(r.Context(), r.reviewer, g); {
	case err != nil:
	case whole:
		n.Text = "It released " + count(released, "waiting call") + "."
	default:
		n.Text = "It released at least " + count(released, "waiting call") + "."
	}
	if ended := whyGrantEnded(g); ended != "" {
		n.Text += " " + ended
	}
	return n
}

// refuseGrant is for a button that gives none.
func refuseGrant(r request) error {
	if !r.form.Has(grantWanted) {
		return nil
	}
	return refusal.New(refusal.InvalidRequest,
		"Nothing was done. You ticked a grant, which that button does not give. Use the button under what the grant covers, or untick it.")
}
