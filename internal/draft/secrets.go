package draft

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/request"
)

// SecretsFolder names the folder, beside a config, that holds what a draft keeps out of it.
func SecretsFolder(configPath string) string {
	name := filepath.Base(configPath)
	return FitName(strings.TrimSuffix(name, filepath.Ext(name))) + ".secrets"
}

func fileReference(path string) string { return "${file:" + path + "}" }

// secretFiles chooses a file for each of one server's secrets. Its methods return text for a config.
type secretFiles struct {
	configPath, server string
	// pending has the text of each file, by its path from the config's folder.
	pending map[string]string
}

// keep never chooses a file that holds something else. A config drops the line breaks
// with which a file ends, so those of a secret, such as a PEM key's, follow the reference.
func (s *secretFiles) keep(name, text string) string {
	secret := strings.TrimRight(text, "\r\n")
	for tried := (names{}); ; {
		file := SecretsFolder(s.configPath) + "/" + s.server + "/" + tried.claim(FitName(name))
		held, err := os.ReadFile(filepath.Join(filepath.Dir(s.configPath), file))
		if _, chosen := s.pending[file]; !chosen && (err != nil || string(held) == secret+"\n") {
			s.pending[file] = secret
			return fileReference(file) + text[len(secret):]
		}
	}
}

// write puts the pieces of a value together, with a file for each that is secret.
func (s *secretFiles) write(name string, v value, secret func(text string) bool) string {
	var out strings.Builder
	for i, p := range v {
		// A config cannot have a "$" just before a reference.
		glued := strings.HasSuffix(p.text, "$") && i+1 < len(v)
		switch {
		case p.reference != "":
			out.WriteString(p.reference)
		case !isBlank(p.text) && (p.secret || glued || secret(p.text)):
			out.WriteString(s.keep(name, p.text))
		default:
			out.WriteString(Literal(p.text))
		}
	}
	return out.String()
}

var (
	// harmless is a switch, a port, or the scheme before a token.
	harmless = regexp.MustCompile(`(?i)^(true|false|\d{1,5}|(bearer|basic|token) )$`)
	// password finds one in a URL or a connection string.
	password = regexp.MustCompile(`(?i)://[^/@\s]*:[^/\s]*@|\b(password|pwd)=`)
	// A long run that has three digits may be a key.
	longRun     = regexp.MustCompile(`[\w+-]{24,}`)
	threeDigits = regexp.MustCompile(`\d.*\d.*\d`)
)

// hide is for a variable or a header. No name tells for sure whether it is a secret, so nearly all count as one.
func (s *secretFiles) hide(name string, v value) string {
	return s.write(name, v, func(text string) bool {
		return !harmless.MatchString(text) || namesCredential(name) && !strings.HasSuffix(text, " ")
	})
}

// inArgument is for a word of a command, which stays readable unless it, or the flag before it, suggests a secret.
func (s *secretFiles) inArgument(previous string, v value) string {
	afterFlag := strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") && namesCredential(previous) && !strings.HasPrefix(v.current(), "-")
	return s.write("argument", v, func(text string) bool { return afterFlag || suggestsSecret(text) })
}

// inAddress is for a URL, whose host stays readable.
func (s *secretFiles) inAddress(v value) string {
	var origin string
	if scheme, rest, ok := strings.Cut(v[0].text, "://"); ok && strings.ContainsAny(rest, "/?") {
		origin = scheme + "://" + rest[:strings.IndexAny(rest, "/?")]
		v[0].text = v[0].text[len(origin):]
	}
	return Literal(origin) + s.write("url", v, func(text string) bool { return strings.Contains(text, "?") || suggestsSecret(text) })
}

func namesCredential(name string) bool {
	parts := words(name)
	return request.IsCredential(strings.Join(parts, "-")) || len(parts) > 0 && slices.Contains([]string{"key", "pass", "passwd", "pat", "pin"}, parts[len(parts)-1])
}

// named finds the name in NAME=value, Name: value and "name": "value".
var named = regexp.MustCompile(`([\w-]+)"?\s*[=:]\s*[^\s$]`)

func suggestsSecret(text string) bool {
	for _, match := range named.FindAllStringSubmatch(text, -1) {
		if namesCredential(match[1]) {
			return true
		}
	}
	hasKey := slices.ContainsFunc(longRun.FindAllString(text, -1), threeDigits.MatchString)
	return password.MatchString(text) || hasKey && !exists(text)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// WriteSecrets saves the files to which the servers' drafts refer, for their owner alone and hidden from git.
// It reports whether there are any.
func WriteSecrets(configPath string, servers []*Server) (wrote bool, _ error) {
	create := func(file, text string) error {
		file = filepath.Join(filepath.Dir(configPath), file)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) { // it has this text, as keep has checked
			return nil
		} else if err != nil {
			return err
		}
		_, err = out.WriteString(text + "\n")
		return errors.Join(err, out.Sync(), out.Close())
	}
	for _, s := range servers {
		for file, secret := range s.secrets {
			if err := errors.Join(create(SecretsFolder(configPath)+"/.gitignore", "*"), create(file, secret)); err != nil {
				return false, err
			}
			wrote = true
		}
	}
	return wrote, nil
}
