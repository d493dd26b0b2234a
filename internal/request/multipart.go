package request

import (
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/refusal"
)

func readMultipart(text, boundary string, nesting int) (document, error) {
	var f form
	r := multipart.NewReader(strings.NewReader(text), boundary)
	for {
		raw, err := r.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a body cut short.
			break
		}
		var p part
		if err == nil {
			p, err = readPart(raw)
		}
		if err != nil {
			// The library's errors quote the body.
			return document{}, refusal.New(refusal.InvalidRequest,
				"The multipart body is malformed at part %d. Each part needs one Content-Disposition with a name, "+
					"and the boundary given in Content-Type must open and close the body.", len(f.parts)+1)
		}
		if err := f.place(&p, nesting); err != nil {
			return document{}, err
		}
		f.parts = append(f.parts, p)
	}
	if !onlyParts(text, boundary, len(f.parts)) || slices.ContainsFunc(f.parts, changesCharset) {
		doc := concealed(text)
		doc.form = f
		return doc, nil
	}
	f.finish()
	return document{format: multipartBody, text: text, root: f.node(), form: f}, nil
}

// onlyParts reports whether the body holds nothing but the parts that were
// found. Another parser may find more before, after or inside them.
func onlyParts(text, boundary string, parts int) bool {
	text, delimiter := strings.TrimSpace(text), "--"+boundary
	return strings.HasPrefix(text, delimiter) && strings.HasSuffix(text, delimiter+"--") &&
		strings.Count(text, delimiter) == parts+1
}

// hasFalseBoundary reports whether another parameter of a Content-Type mentions a
// boundary. PHP takes the first mention, and would then find other parts.
func hasFalseBoundary(params map[string]string) bool {
	for name, value := range params {
		if name != "boundary" && strings.Contains(strings.ToLower(name+value), "boundary") {
			return true
		}
	}
	return false
}

// changesCharset finds the field that sets the charset of all others (RFC 7578, 4.6).
func changesCharset(p part) bool { return p.name == "_charset_" && !isUTF8(p.value) }

func readPart(raw *multipart.Part) (part, error) {
	disposition, params, err := mime.ParseMediaType(raw.Header.Get("Content-Disposition"))
	if err != nil || disposition != "form-data" || params["name"] == "" || len(raw.Header["Content-Disposition"]) > 1 || countNames(raw.Header) > 1 {
		return part{}, errors.New("the part has no single name")
	}
	// Only some servers read name*, so the part would have two names.
	if strings.Contains(strings.ReplaceAll(strings.ToLower(raw.Header.Get("Content-Disposition")), "filename*", ""), "name*") {
		return part{}, errors.New("the part has an extended name")
	}
	content, err := io.ReadAll(raw)
	if err != nil {
		return part{}, err
	}

	p := part{name: params["name"], laxName: laxPartName(params["name"]), value: string(content)}
	_, p.file = params["filename"]
	p.doubtful = p.file
	var lines []string
	delete(params, "name")
	if len(params) > 0 {
		lines = append(lines, "Content-Disposition: "+mime.FormatMediaType(disposition, params))
	}
	for _, name := range slices.Sorted(maps.Keys(raw.Header)) {
		for _, value := range raw.Header[name] {
			switch name {
			case "Content-Disposition":
				continue
			case "Content-Type":
				_, params, err := parseMediaType(value)
				p.doubtful = p.doubtful || err != nil || !readsAsUTF8(params["charset"], content, false)
				value = canonicalType(value)
			case "Content-Transfer-Encoding", "Content-Encoding":
				p.doubtful = p.doubtful || !slices.Contains([]string{"7bit", "8bit", "binary", "identity"}, strings.ToLower(value))
			}
			lines = append(lines, name+": "+value)
		}
	}
	p.headers = strings.Join(lines, "\n")
	return p, nil
}

var nameParameter = regexp.MustCompile(`(?i);\s*name\s*=`)

// countNames counts what may be taken for a part's name. Rack finds one inside
// another parameter's quotes, or in another header, and PHP pairs quotes in its own way.
func countNames(header textproto.MIMEHeader) (n int) {
	for name, values := range header {
		for _, value := range values {
			if line := name + ":" + value; strings.Contains(strings.ToLower(line), "content-disposition:") {
				n += len(nameParameter.FindAllStringIndex(line, 2))
			}
		}
	}
	return n
}

// laxPartName undoes the quoting that only some servers know: PHP's single quotes,
// Rack's backslashes, and the encoded words of mail, which Java's FileUpload reads.
func laxPartName(name string) string {
	if quoted, ok := strings.CutPrefix(name, "'"); ok {
		name, _, _ = strings.Cut(quoted, "'")
	}
	words := mime.WordDecoder{CharsetReader: func(_ string, text io.Reader) (io.Reader, error) { return text, nil }}
	if decoded, err := words.DecodeHeader(name); err == nil {
		name = decoded
	}
	return strings.ReplaceAll(name, `\`, "")
}

// canonicalType drops what does not change a Content-Type's meaning: letter
// case, spacing, a UTF-8 charset and a form's boundary.
func canonicalType(label string) string {
	media, params, err := parseMediaType(label)
	if err != nil {
		return label
	}
	if isUTF8(params["charset"]) {
		delete(params, "charset")
	}
	if media == multipartType {
		delete(params, "boundary")
	}
	if len(params) == 0 {
		return media
	}
	return mime.FormatMediaType(media, params)
}
