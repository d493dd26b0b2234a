package emailrule

import (
	"slices"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
	"toolgate/rules/finding"
)

func checkerOn(t testing.TB, field string) finding.Checker {
	return findingtest.Must(t, New, config.Rule{
		Field: config.Source{Text: field}, Domains: []string{"Acme.example", "*.corp.example", "bücher.example"},
	})
}

func TestAddressLists(t *testing.T) {
	findingtest.Run(t, checkerOn(t, "body.to"), true, findingtest.Table{
		"": {
			"boss@acme.example", " BOSS@ACME.Example ", "o'brien+tag@acme.example", "a@acme.example,b@eu.corp.example, ", "a@acme.example; b@acme.example;",
			"Ann Lee <ann@acme.example>", `"Lee, Ann" <ann@acme.example>`, "Ann B. Lee <ann@acme.example>", "ann@acme.example (Ann)", "José <josé@acme.example>",
			"=?windows-1252?Q?Andr=E9?= <a@acme.example>", "Team: a@acme.example, B <b@acme.example>;, c@acme.example", `"ann lee"@acme.example`,
			"a@BÜCHER.example", "a@xn--bcher-kva.example", `"x@other.example" <boss@acme.example>`,
		},
		codeExternal: {
			"x@other.example", "x@other.example, boss@acme.example", "boss@acme.example;x@other.example", `"boss@acme.example" <x@other.example>`,
			"x@other.example (boss@acme.example)", "Team: boss@acme.example, x@other.example;", "x@acme.example.other.example", "x@notacme.example",
			"x@sub.acme.example", "x@corp.example", "x@аcme.example", "x@bucher.example", "x@[192.0.2.1]", "root@localhost",
			`"x@other.example"@acme.example`, "x%other.example@acme.example", "other.example!x@acme.example", "x＠other.example@acme.example",
			"=?utf-8?q?x=40other.example=3e?=@acme.example", `"a, x@other.example, b" <boss@acme.example>`, "boss@acme.example (a, x@other.example, b)",
			`"<x@other.example>" <boss@acme.example>`, "boss@acme.example (<x@other.example>)", "=?utf-8?q?x=40other.example=2C?= <boss@acme.example>",
			"=?utf-8?q?A=0D=0ABcc=3A_x=40other.example=0D=0A?= <boss@acme.example>",
		},
		codeInvalid: {
			"", " , ", "boss", "boss@", "@acme.example", "boss@acme..example", "undisclosed-recipients:;", "Lee, Ann <ann@acme.example>",
			"x@other.example boss@acme.example", "x@other.example@acme.example", "boss@acme.example <x@other.example>", "<x@other.example> <boss@acme.example>",
			"<@other.example:boss@acme.example>", "boss@acme.example\r\nBcc: x@other.example", "boss@acme.example (\nBcc: x@other.example)",
			"A\u2028B <boss@acme.example>", "boss@ａcme.example", "a@acme.example\x00", "\xff@acme.example", strings.Repeat("a@acme.example,", 2000),
		},
	})
}

func TestDetailsNameTheAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"Y <y@Other.example>, boss@acme.example, x@other.example": `Mail to "x@other.example", "y@other.example" may leave the allowed domains.`,
		"a@x.test, b@x.test, c@x.test, d@x.test, e@x.test":        `"d@x.test" and 1 more may`,
		`"Lee, Ann" <ann@acme.example>, bob.acme.example`:         `cannot be read at "bob.acme.example"; write each as`,
		"a@straße.example": `has "a@straße.example", whose domain has characters that clients read differently; use its xn-- form.`,
	} {
		if found := checkerOn(t, "body.to").Check(text, true); len(found) != 1 || !strings.Contains(found[0].Detail, want) {
			t.Errorf("%s: got %v, want %q", text, found, want)
		}
	}
}

func TestOnlyCopiesMayBeEmpty(t *testing.T) {
	for field, want := range map[string]int{"body.cc": 0, "body.Bcc": 0, "body.message.ccRecipients.#.address": 0, "body.sendBcc": 0, "body.to": 1, "body.account.to": 1} {
		if found := checkerOn(t, field).Check("", true); len(found) != want {
			t.Errorf("%s: got %v", field, found)
		}
	}
}

func TestAGrantIsForTheOutsideAddresses(t *testing.T) {
	key := func(text string) string {
		subject, ok := checkerOn(t, "body.to").(finding.Narrower).Subject(text, codeExternal)
		if !ok {
			t.Fatalf("%s has no subject", text)
		}
		return subject.Key
	}
	approved := key("x@other.example")
	if key("boss@acme.example, X <x@OTHER.example>") != approved {
		t.Error("a colleague or a display name changes the subject")
	}
	if key("y@other.example") == approved || key("x@other.example, y@other.example") == approved {
		t.Error("another outside address has the same subject")
	}
}

func TestLocate(t *testing.T) {
	const text = `boss@acme.example, "X" <x@Other.example>`
	var got []string
	for _, part := range checkerOn(t, "body.to").(finding.Locator).Locate(text, []string{codeExternal}) {
		got = append(got, text[part.From:part.To])
	}
	if !slices.Equal(got, []string{"x@Other.example"}) {
		t.Errorf("got %q", got)
	}
}

func TestBadDomains(t *testing.T) {
	for _, entry := range []string{"", "*", "@acme.example", "*@acme.example", "boss@acme.example", "acme.example, b.example", "https://acme.example"} {
		if _, err := New(config.Rule{Domains: []string{entry}}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}
