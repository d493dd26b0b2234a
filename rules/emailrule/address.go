package emailrule

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"toolgate/rules/finding"
	"toolgate/rules/internal/domain"
)

const maxBytes = 16 << 10

// Display names decide nothing, so one in any character set will do.
var parser = mail.AddressParser{WordDecoder: &mime.WordDecoder{
	CharsetReader: func(_ string, text io.Reader) (io.Reader, error) { return text, nil },
}}

// address is one mailbox.
type address struct {
	local string
	// domain is in lower-case ASCII, or is an IP address in brackets.
	domain string
}

func (a address) String() string { return a.local + "@" + a.domain }

// routesOn reports whether a mail server may find another address in the local part, as in ann%other.example@acme.example.
func (a address) routesOn() bool {
	return strings.ContainsAny(norm.NFKC.String(a.local), "@%!") || strings.Contains(a.local, "=?")
}

// readList returns every address that a tool might send to. Its errors complete "The list of addresses …".
func readList(text string) ([]address, error) {
	switch {
	case len(text) > maxBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxBytes)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, breaksHeader):
		return nil, errors.New("has a line break or a control character; separate addresses with commas")
	case strings.Trim(text, " \t,;") == "":
		return nil, errors.New("is empty")
	}
	mailboxes, err := parser.ParseList(text)
	if err != nil { // Outlook, and many who use it, put semicolons between addresses
		mailboxes, err = parser.ParseList(strings.ReplaceAll(text, ";", ","))
	}
	if err != nil || len(mailboxes) == 0 {
		return nil, syntaxError(text)
	}
	// Some tools only split at separators or look for brackets, and may decode the header first.
	// They find an address even inside quotes, a comment or an encoded name.
	decoded, _ := parser.WordDecoder.DecodeHeader(text) // it fails only for an unknown character set
	for _, separators := range []string{",;", ",;:<>\r\n"} {
		for _, piece := range split(text+","+decoded, separators) {
			if mailbox, err := parser.Parse(piece); err == nil {
				mailboxes = append(mailboxes, mailbox)
			}
		}
	}
	list := make([]address, len(mailboxes))
	for i, mailbox := range mailboxes {
		if list[i], err = readAddress(mailbox.Address); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func breaksHeader(r rune) bool {
	return r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
}

func split(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// syntaxError quotes the first piece of a list that is no address, nor part of a quoted name.
func syntaxError(text string) error {
	where := ""
	for _, piece := range split(text, ",;") {
		piece = strings.TrimSpace(piece)
		if _, err := parser.Parse(piece); err != nil && piece != "" && strings.Count(piece, `"`)%2 == 0 {
			where = " at " + finding.Quote(piece)
			break
		}
	}
	return fmt.Errorf(`cannot be read%s; write each as ann@example.com or "Lee, Ann" <ann@example.com>, with commas between them`, where)
}

// readAddress is for a text with an @ in it.
func readAddress(text string) (address, error) {
	at := strings.LastIndex(text, "@")
	local, typed := text[:at], text[at+1:]
	if strings.HasPrefix(typed, "[") {
		return address{local, typed}, nil
	}
	name, err := domain.Read(typed)
	if err != nil {
		return address{}, fmt.Errorf("has %s, whose domain %w", finding.Quote(text), err)
	}
	return address{local, name}, nil
}
