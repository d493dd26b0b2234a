package request

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"math"
	"net/url"
	"slices"
	"strings"
)

// WriteHead writes all of a request's query and headers, as Layout has them. The
// listener has bounded their size.
func (v *View) WriteHead(w io.Writer) error {
	out := bufio.NewWriter(w)
	query, headers := v.head(page{room: math.MaxInt32})
	for _, line := range slices.Concat(query.lines, headers.lines) {
		fmt.Fprintln(out, line.Text)
	}
	return out.Flush()
}

// WriteBody writes all of the body, with gzip undone. If nothing in it could be masked, those are
// the bytes as sent. Otherwise a parsed body is written anew in its own format, and any other is masked as text.
func (v *View) WriteBody(w io.Writer) error {
	out := bufio.NewWriterSize(w, 32<<10) // it keeps its first error for Flush
	switch {
	case !v.redactsBody() && !v.quotesInBody():
		_, _ = out.WriteString(v.body.text)
	case v.body.format == jsonBody:
		writeJSON(out, v.jsonLines)
	case v.body.format == formBody:
		v.writeForm(out)
	case v.body.format == multipartBody:
		v.writeMultipart(out)
	default:
		text, _ := v.text()
		_, _ = out.WriteString(text)
	}
	return out.Flush()
}

func writeJSON(out io.Writer, lines iter.Seq[jsonLine]) {
	var text []byte
	for line := range lines {
		if text = text[:0]; line.named {
			text = append(appendQuoted(text, line.name), ':')
		}
		if line.isString || line.redacted {
			text = appendQuoted(text, line.value)
		} else {
			text = append(text, line.value...)
		}
		text = append(text, line.end...)
		if _, err := out.Write(text); err != nil {
			return
		}
	}
}

func (v *View) writeForm(out io.Writer) {
	separator := ""
	for p := range v.parts(&v.body.form, RootBody) {
		fmt.Fprint(out, separator, url.QueryEscape(p.name))
		switch separator = "&"; {
		case p.redacted:
			fmt.Fprint(out, "=", p.value)
		case !p.bare:
			fmt.Fprint(out, "=", url.QueryEscape(p.value))
		}
	}
}

func (v *View) writeMultipart(out io.Writer) {
	boundary := rand.Text()
	for p := range v.parts(&v.body.form, RootBody) {
		// A part's headers begin with what else its Content-Disposition said, if anything.
		headers, more := strings.CutPrefix(p.headers, "Content-Disposition: form-data")
		if !more && headers != "" {
			headers = "\n" + headers
		}
		fmt.Fprintf(out, "--%s\r\nContent-Disposition: form-data; name=%q%s\r\n\r\n%s\r\n", boundary, p.name, strings.ReplaceAll(headers, "\n", "\r\n"), p.value)
	}
	fmt.Fprintf(out, "--%s--\r\n", boundary)
}
