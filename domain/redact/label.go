package redact

import (
	"slices"
	"strings"
)

// A label is what a name says of its value.
type label int

const (
	plain    label = iota
	variable       // any of the environment: secret if it looks random
	key            // secret unless it looks like a word
	password       // secret even then
)

// longestValue bounds the text that is read to judge one value.
const longestValue = 256

var (
	passwordEndings = [...]string{"password", "passwd", "passphrase", "secret", "_pass", "_pwd", "_pw"}
	keyEndings      = [...]string{
		"token", "apikey", "api_key", "accesskey", "access_key", "secretkey", "secret_key", "privatekey", "private_key",
		"signing_key", "encryption_key", "master_key", "license_key", "accountkey", "key_base", "key_data", "_auth", "credentials",
	}
	// Values that code gives to such names.
	ordinary = [...]string{
		"true", "false", "null", "nil", "none", "undefined", "yes", "no", "string", "str", "text", "bytes", "required",
		"optional", "any", "bool", "boolean", "bearer", "basic", "include", "omit", "same-origin",
	}
)

// labelled finds a secret that is known by the word before it.
func labelled(text string, word span) span {
	name, rest := text[word.start:word.end], text[word.end:]
	switch {
	case rest == "":
		return span{}
	case strings.HasPrefix(rest, "://"):
		return userPassword(text, word.end+len("://"), true)
	case (name == "-u" || name == "--user") && rest[0] == ' ':
		return userPassword(text, skip(text, word.end, func(c byte) bool { return isBlank(c) || isQuote(c) }), false)
	case rest[0] == ' ' && (strings.EqualFold(name, "bearer") || strings.EqualFold(name, "basic") || name == "token"):
		if found := credential(text, word); found != (span{}) {
			return found
		}
	}
	return assigned(text, word)
}

// credential finds what follows the scheme of an Authorization header.
func credential(text string, scheme span) span {
	start := scheme.end + 1
	value := strings.TrimRight(text[start:skip(text, start, func(c byte) bool { return isDotted(c) || isBase64(c) || c == '~' })], ".")
	before := strings.TrimRight(text[max(0, scheme.start-20):scheme.start], `:="'\ `)
	inHeader := strings.HasSuffix(strings.ToLower(before), "authorization")
	if inHeader && len(value) >= 8 || len(value) >= 20 && isRandom(value) && some(value, isDigit) {
		return span{start, start + len(value)}
	}
	return span{}
}

// userPassword finds the password of user:password, which in a URL ends at the
// last @ before the host.
func userPassword(text string, at int, inURL bool) span {
	rest := text[at:min(len(text), at+4*longestValue)]
	rest = rest[:skip(rest, 0, func(c byte) bool { return c > ' ' && !isQuote(c) })]
	if next := strings.Index(rest, "://"); next >= 0 {
		rest = rest[:next]
	}
	user, value, _ := strings.Cut(rest, ":")
	if strings.ContainsAny(user, "/[") {
		return span{}
	}
	port, _, _ := strings.Cut(value, "/")
	if inURL {
		end := strings.LastIndexByte(port, '@')
		if end < 0 && !all(port, isDigit) && !strings.Contains(user, "@") { // a slash that was not escaped
			end = strings.IndexByte(value, '@')
		}
		value = value[:max(end, 0)]
	} else if all(port, isDigit) || value == user { // a user and a group
		return span{}
	}
	if isPlaceholder(value) {
		return span{}
	}
	return span{at + len(user) + 1, at + len(user) + 1 + len(value)}
}

func labelOf(name string) label {
	if len(name) > 100 {
		return plain
	}
	lower := strings.ReplaceAll(strings.ToLower(name), "-", "_")
	ends := func(ending string) bool { return strings.HasSuffix(lower, ending) }
	switch isVariable := !some(name, isLower) && some(name, isUpper); {
	case slices.ContainsFunc(passwordEndings[:], ends):
		return password
	case slices.ContainsFunc(keyEndings[:], ends), isVariable && (ends("_key") || ends("_salt")) && !ends("public_key"):
		return key
	case isVariable:
		return variable
	}
	return plain
}

// An assignment is a name, a sign and a value.
type assignment struct {
	name, sign, value string
	quoted            bool
	tight             bool // NAME=value, as in a shell or a URL
	alone             bool // on its line
}

func assigned(text string, word span) span {
	a := assignment{name: text[word.start:word.end]}
	signAt := skip(text, skip(text, word.end, func(c byte) bool { return isQuote(c) || c == '\\' || c == ']' }), isBlank)
	for _, sign := range [...]string{"==", "::", ":=", "=>", "=", ":", "is "} {
		if strings.HasPrefix(text[signAt:], sign) {
			a.sign = sign
			break
		}
	}
	isFlag := a.sign == "" && strings.HasPrefix(a.name, "--") && signAt > word.end
	if a.sign == "" && !isFlag || a.sign == "==" || a.sign == "::" {
		return span{}
	}
	kind := labelOf(a.name)
	if kind == plain {
		return span{}
	}
	start := skip(text, signAt+len(a.sign), isBlank)
	a.tight = a.sign == "=" && start == word.end+1
	if a.sign == "=" && signAt == word.end && !a.tight {
		return span{} // NAME= is empty
	}
	value := valueAt(text, start)
	a.value, a.quoted = text[value.start:value.end], value.start > start
	before := strings.TrimRight(text[max(0, word.start-40):word.start], " \t-+")
	a.alone = (before == "" || before[len(before)-1] == '\n') && (value.end == len(text) || text[value.end] < ' ')
	if !a.isSecret(kind) {
		return span{}
	}
	if !a.quoted && len(a.value) == longestValue {
		value.end = skip(text, value.end, isBare)
	}
	return value
}

// valueAt returns a bare value, or the inside of a quoted one.
func valueAt(text string, at int) span {
	rest := text[at:]
	for _, quote := range [...]string{`\"`, `"`, `'`, "`"} {
		if inside, ok := strings.CutPrefix(rest, quote); ok {
			end := 0
			for end < len(inside) && inside[end] != '\n' && !strings.HasPrefix(inside[end:], quote) {
				if strings.HasPrefix(inside[end:], `\"`) {
					end++
				}
				end++
			}
			return span{at + len(quote), at + len(quote) + end}
		}
	}
	bare := rest[:skip(rest[:min(len(rest), longestValue)], 0, isBare)]
	if strings.HasPrefix(bare, Secret) {
		return span{at, at}
	}
	for end := range len(bare) { // the next pair of a query or a connection string
		if (bare[end] == '&' || bare[end] == ';') && strings.HasPrefix(bare[skip(bare, end+1, isWord):], "=") {
			return span{at, at + end}
		}
	}
	if len(bare) < longestValue {
		bare = strings.TrimRight(bare, ".,;)}")
	}
	return span{at, at + len(bare)}
}

func (a assignment) isSecret(kind label) bool {
	value := a.value
	inEnvironment := a.tight && !some(a.name, isLower)
	switch {
	case isPlaceholder(value) || slices.Contains(ordinary[:], strings.ToLower(value)):
		return false
	case kind == variable:
		return a.tight && len(value) >= 24 && isRandom(value) && some(value, isUpper) && some(value, isLower) && some(value, isDigit) &&
			all(value, func(c byte) bool { return isBase64(c) || isWord(c) }) && value[0] != '/'
	case inEnvironment:
		return kind == password || len(value) >= 8
	case !a.quoted && isCode(value):
		return false
	case kind == key:
		return !some(value, isBlank) && (len(value) >= 8 && some(value, isDigit) && some(value, isLetter) || len(value) >= 24 && a.quoted)
	case a.quoted:
		return len(value) >= 4 && !strings.EqualFold(value, a.name)
	case len(value) >= 6 && !all(value, func(c byte) bool { return isLetter(c) || c == '_' || c == '-' || c > 127 }):
		return true
	}
	return len(value) >= 4 && (a.tight || a.sign == ":" && a.alone) && !strings.Contains(strings.ToLower(value), strings.ToLower(a.name))
}

// isCode knows a call, an index, a field and a pointer.
func isCode(value string) bool {
	value = strings.TrimLeft(value, "&*!")
	end := skip(value, 0, isDotted)
	if end < len(value) {
		return strings.IndexByte("([{<", value[end]) >= 0
	}
	return strings.Contains(value, ".") && !isRandom(value) && !some(value, isDigit)
}

// isPlaceholder knows a value that only stands for a secret, or says where it is.
func isPlaceholder(value string) bool {
	if value == "" || strings.Trim(value, "*.xX") == "" || strings.HasPrefix(value, Secret) || strings.HasPrefix(value, Private) {
		return true
	}
	if name, ok := strings.CutPrefix(value, "$"); ok && (!some(name, isLower) || !some(name, isDigit) && all(name, isWord)) {
		return true
	}
	return slices.ContainsFunc([]string{"${", "$(", "{", "<", "%s", "%v", "./", "~/", "os.", "process.env"}, func(start string) bool {
		return strings.HasPrefix(value, start)
	})
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }
func isBare(c byte) bool  { return c > ' ' && !isQuote(c) && c != '\\' }
