package console

import (
	"slices"
	"strings"

	"toolgate/internal/display"
	"toolgate/internal/request"
)

// Email is a request that sends one, with its fields in the order of a letter.
type Email struct {
	// Headers end with each other field that may be an address, or that names an attachment.
	Headers []EmailHeader
	// Texts are its bodies, such as one in plain text and one in HTML. Each is shown as its source.
	Texts []Line
	// Others counts the request's fields that are none of these.
	Others int
}

// EmailHeader is all the values of one header, such as To.
type EmailHeader struct {
	Name   string
	Values []Line
}

// emailHeaders has the names that mail services give each header, as plainName spells them.
var emailHeaders = []struct {
	name   string
	fields []string
}{
	{"From", []string{"from", "sender", "fromemail", "fromaddress", "fromemailaddress"}},
	{"To", []string{"to", "recipient", "recipients", "torecipients", "toaddresses", "toemail", "toaddress", "recipientemail"}},
	{"Cc", []string{"cc", "ccrecipients", "ccaddresses"}},
	{"Bcc", []string{"bcc", "bccrecipients", "bccaddresses"}},
	{"Reply to", []string{"replyto", "replytoaddresses"}},
	{"Subject", []string{"subject"}},
}

var emailTexts = []string{"body", "text", "html", "content", "message", "value", "data", "textbody", "htmlbody", "bodytext", "bodyhtml", "textcontent", "htmlcontent"}

// newEmail returns nil unless a request has one subject and an address to send to. One that is cut short
// may have more recipients, so it is not shown as an email. The lines of its texts are marked as Moved.
func newEmail(query, body *Listing) *Email {
	if query.Cut || body.Cut {
		return nil
	}
	email, values := &Email{}, map[string][]Line{}
	var texts []*Line
	var rest []EmailHeader
	for _, listing := range []*Listing{query, body} {
		for i, line := range listing.Lines {
			_, path, _ := strings.Cut(line.Field, ".")
			header, name, lower := headerOf(path), plainName(lastName(path)), strings.ToLower(path)
			attached := strings.Contains(lower, "attach")
			switch {
			case path == "", strings.HasSuffix(line.Text, "{"), strings.HasSuffix(line.Text, "["):
			case strings.Contains(path, "@"): // as in a map from addresses to names
				rest = append(rest, EmailHeader{path, []Line{line}})
			case header != "" && line.HasValue:
				values[header] = append(values[header], line)
			case header != "" && line.Masked:
				values[header] = append(values[header], Line{Line: display.Line{Value: display.Mask}})
			case line.HasValue && slices.Contains(emailTexts, name) && !attached && !strings.Contains(lower, "header"):
				texts = append(texts, &listing.Lines[i])
			case strings.Contains(line.Value, "@") || attached && strings.HasSuffix(name, "name"):
				rest = append(rest, EmailHeader{path, []Line{line}})
			default:
				email.Others++
			}
		}
	}
	isAddress := func(line Line) bool { return strings.Contains(line.Value, "@") || line.Value == display.Mask }
	if len(values["Subject"]) != 1 || !slices.ContainsFunc(slices.Concat(values["To"], values["Cc"], values["Bcc"]), isAddress) {
		return nil
	}
	for _, header := range emailHeaders {
		if found := values[header.name]; len(found) > 0 {
			email.Headers = append(email.Headers, EmailHeader{header.name, found})
		}
	}
	email.Headers = append(email.Headers, rest...)
	for _, text := range texts {
		email.Texts = append(email.Texts, *text)
		text.Moved = true
	}
	return email
}

// headerOf goes by the innermost name that is a header's, as in personalizations.0.bcc.0.email.
// What describes an address, such as its owner's name, is not one.
func headerOf(path string) string {
	if name := plainName(lastName(path)); name == "name" || name == "type" || name == "charset" {
		return ""
	}
	for _, name := range slices.Backward(strings.Split(path, ".")) {
		for _, header := range emailHeaders {
			if slices.Contains(header.fields, plainName(name)) {
				return header.name
			}
		}
	}
	return ""
}

// bodyField is the whole of a body that has no fields.
const bodyField = string(request.RootBody)
