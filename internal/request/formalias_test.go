package request

import (
	"math/rand/v2"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/display"
	"toolgate/internal/refusal"
)

// sentEveryWay gives a form's pairs as a body, a query and a multipart body.
func sentEveryWay(t *testing.T, pairs, path, want string) []lookupCase {
	t.Helper()
	cases := []lookupCase{{postForm(pairs), "body." + path, want}, {postForm(pairs), "param." + path, want}}
	var parts []string
	for pair := range strings.SplitSeq(pairs, "&") {
		escaped, value, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(escaped)
		if err != nil {
			return cases // a query with a broken escape is refused anyway
		}
		if !strings.ContainsAny(name, "\x00\"") {
			parts = append(parts, textPart(name, value))
		}
	}
	if len(parts) == strings.Count(pairs, "&")+1 {
		cases = append(cases, lookupCase{postParts("b0", parts...), "body." + path, want})
	}
	return append(cases, lookupCase{post("/?"+pairs, "", ""), "query." + path, want})
}

func TestAnAliasIsUnreadableAloneAndRefusedBesideItsField(t *testing.T) {
	for _, c := range []struct {
		path, direct string
		aliases      []string
	}{
		{"refund_amount", "refund_amount", []string{
			"refund.amount", "refund+amount", "refund%20amount", "refund%2Eamount", "refund[amount", "++refund.amount", "Refund.Amount",
			"refund.amount%00x", "refund[amount%00]", "refund.amount[]", "refund.amount[x]y", "refund_amount.0",
			"refund%2Eamount%00%zz", "refund_am%ount", "refund_%u0061mount", "refund_am%FFount", "!refund_amount", "refundAmount",
		}},
		{"refundAmount", "refundAmount", []string{"refund_amount"}},
		{"a_b_c", "a_b_c", []string{"a.b+c", "a[b.c", "a[b[c"}},
		{"limit_", "limit_", []string{"limit.", "limit+", "limit[", "lımit_"}},
		{`refund\.amount`, "refund.amount", []string{"refund_amount", "refund+amount", "refund[amount]"}},
		{"refund_data.amount", "refund_data[amount]", []string{"refund.data[amount]", "refund+data[amount]x", "refund.data", "refund_data['amount']"}},
		{"a.b.c", "a[b][c]", []string{"a.b[c]", "a[b].c", "a[b.c]", "a[b][+c]"}},
		{"items.#.amount", "items[0][amount]", []string{"items[0].amount", "items.0.amount", "items[].amount", "items[0].amOunt"}},
		{"items.0", "items[0]", []string{"items[00]", "items[+]", "items.0"}},
	} {
		for _, alias := range c.aliases {
			checkLookups(t, equalText, sentEveryWay(t, alias+"=9999", c.path, "unreadable"))
			checkLookups(t, strings.Contains, sentEveryWay(t, c.direct+"=1&"+alias+"=9999", c.path, "two spellings"))
			checkLookups(t, strings.Contains, sentEveryWay(t, alias+"=9999&"+c.direct+"=1", c.path, "two spellings"))
		}
	}
	checkLookups(t, strings.Contains, []lookupCase{
		{postForm("refund.amount=1&refund+amount=9999"), "body.refund_amount", "two spellings"},
		{postForm("refund_amount=1&x=;refund.amount=9999"), "body.refund_amount", "two spellings"},
		{postForm("refund_amount=1&refund.amount=9999"), "body", "two spellings"},
		{post("/?refund.amount=9999", formType, "refund_amount=1"), "body.refund_amount", "both the query and the body"},
		{post("/?refund.amount=9999", jsonType, `{"refund_amount":1}`), "param.refund_amount", "both the query and the body"},
		{post("/?refund.amount=9999", jsonType, `{}`), "body.refund_amount", "unreadable"},
		{postForm("card.number=1"), "body.card", "unreadable"},
	})
}

func TestDottedNamesThatCollideWithNothingAreRead(t *testing.T) {
	for _, c := range []struct{ pairs, path, want string }{
		{"refund_amount=1&refund.reason=x&customer.email=y&a+b=z", "refund_amount", `"1"`},
		{"refund_amount=1&refund[amount]=2&refund-amount=3&refundamount=4", "refund_amount", `"1"`},
		{"refund_amount=1&refund.amounts=2&x[refund.amount]=3&_refund_amount=on", "refund_amount", `"1"`},
		{"amount=1&a_b=2&a.b=3", "amount", `"1"`},
		{"refund.amount=1&refund=2&refund.reason=x", `refund\.amount`, `"1"`},
		{"refund[amount]=1&refund_amount=2", "refund.amount", `"1"`},
		{"meta[order_id]=1&meta[order.id]=2", "meta.order_id", `"1"`},
		{"meta[order.id]=1&meta[b]=2", "meta.*", `"1" "2"`},
		{"q=x&q.op=AND", "q", `"x"`},
		{"user.name=x", "amount", "missing"},
		{"items[0][amount]=1&items[1][amount]=2", "items.1.amount", `"2"`},
	} {
		checkLookups(t, equalText, sentEveryWay(t, c.pairs, c.path, c.want))
	}
	checkLookups(t, equalText, []lookupCase{
		{postJSON(`{"refund_amount":1,"refund.amount":2}`), "body.refund_amount", "1"},
		{postForm("a.b=1&c=2"), "body", `{"a.b":"1","c":"2"}`},
		{postParts("b0", textPart("a", "1"), "name=f; filename=\"my name=x\"\r\nContent-Type: image/png; name=x\r\n\r\n"), "body.a", `"1"`},
	})
}

func TestAMultipartNameIsReadAsEachServerQuotesIt(t *testing.T) {
	for _, name := range []string{`'amount'`, `'amount'x`, `"am\ount"`, `"=?utf-8?q?amount?="`, `"=?cp1252?b?YW1vdW50?="`} {
		alias := "name=" + name + "\r\n\r\n9999"
		checkLookups(t, strings.Contains, []lookupCase{
			{postParts("b0", alias), "body.amount", "unreadable"},
			{postParts("b0", textPart("amount", "1"), alias), "body.amount", "two spellings"},
		})
	}
	for _, second := range []string{`z=a'; name="x'; name=amount; y"`, `name=x; z="; name=amount"`, "name=x\r\nX-Content-Disposition: a; name=amount"} {
		_, err := Read(postParts("b0", second+"\r\n\r\n9999"), Limits{})
		wantRefusal(t, err, refusal.InvalidRequest, "malformed")
	}
	hidden := postParts("b0", textPart("note", "\r\n--x\r\nContent-Disposition: form-data; name=amount\r\n\r\n9999\r\n--x--"))
	hidden.Header.Set("Content-Type", multipartType+"; myboundary=x; boundary=b0")
	checkLookups(t, equalText, []lookupCase{{hidden, "body.amount", "unreadable"}})
}

func TestAnAliasCannotOverrideTheMethod(t *testing.T) {
	for _, req := range []*Request{
		postForm("%5Fmethod%00%zz=DELETE"), post("/?%2Emethod%00%=DELETE", "", ""), post("/", "", "_method%00=DELETE"),
		postParts("b0", "name='_method'\r\n\r\nDELETE"),
	} {
		_, err := Read(req, Limits{})
		wantRefusal(t, err, refusal.InvalidRequest, "overrides its method")
	}
}

// Where a rule would be given a value, or none, PHP itself must find the same.
func TestPHPReadsWhatTheRulesRead(t *testing.T) {
	if _, err := exec.LookPath("php"); err != nil {
		t.Skip("php is not installed")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	noise := func() string {
		return pick("", "", "", "", "", "", "+", ".", "[", "]", "%00", "%zz", "%00%", "x", "[]")
	}
	forms := make([]string, 20_000)
	for i := range forms {
		name := noise() + pick("a", "%61") + pick("_", ".", "+", "[", "%2e", "%5B") + "b" + noise() + pick("", "", "[c]", "[c", "[0]", "[]", "[+]") + noise()
		forms[i] = pick("", "a_b=1&", "a_b[c]=1&", "a_b[0]=1&") + name + "=9999"
	}
	php := exec.CommandContext(t.Context(), "php", "-r",
		`while ($line = fgets(STDIN)) { parse_str(rtrim($line), $form); echo json_encode($form, JSON_FORCE_OBJECT), "\n"; }`)
	php.Stdin = strings.NewReader(strings.Join(forms, "\n"))
	out, err := php.Output()
	read := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(read) != len(forms) {
		t.Fatalf("php: %v, %.200s", err, out)
	}
	compared := 0
	for i, form := range forms {
		in, err := Read(postForm(form), Limits{})
		if err != nil {
			continue
		}
		for _, path := range []string{"a_b", "a_b.c", "a_b.0"} {
			values, err := (&Scope{Input: in}).Lookup(mustFields(t, "body."+path)[0])
			if err != nil || values[0].Kind() != String && values[0].Kind() != Missing {
				continue
			}
			compared++
			if ours, _ := values[0].Text(); ours != gjson.Get(read[i], path).String() {
				t.Fatalf("%s of %s: a rule reads %q, and PHP reads %s", path, form, ours, read[i])
			}
		}
	}
	if compared < len(forms)/2 {
		t.Errorf("only %d fields were compared", compared)
	}
}

func TestAnAliasOfARedactedFieldIsMasked(t *testing.T) {
	lines := mustRead(t, postForm("card.number=4242&card.name=Ann")).View(mustFields(t, "body.card_number")).Layout(display.ForTerminal, ample, ample).Body
	if !lines[0].Masked || lines[1].Masked {
		t.Errorf("got %v", lines)
	}
}
