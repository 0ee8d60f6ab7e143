package redact

import "strings"

// A format is a kind of token that its issuer marks with a prefix.
type format struct {
	prefix string
	least  int             // bytes after the prefix
	holds  func(byte) bool // each of them
	// wordlike is set if ordinary names have the prefix too.
	wordlike bool
}

// shortestToken spares most words the table.
const shortestToken = 16

func isCapital(c byte) bool { return isUpper(c) || isDigit(c) }

var formats = [...]format{
	{"AKIA", 16, isCapital, false}, {"ASIA", 16, isCapital, true}, // AWS
	{"AIza", 30, isWord, false}, {"GOCSPX-", 20, isWord, false}, {"ya29.", 20, isDotted, false}, // Google
	{"ghp_", 20, isAlnum, false}, {"gho_", 20, isAlnum, false}, {"ghu_", 20, isAlnum, false}, // GitHub
	{"ghs_", 20, isAlnum, false}, {"ghr_", 20, isAlnum, false}, {"github_pat_", 22, isWord, false},
	{"glpat-", 20, isDotted, false}, {"glrt-", 20, isDotted, false}, {"gldt-", 20, isWord, false}, // GitLab
	{"sk-ant-", 16, isWord, false}, {"sk-proj-", 16, isWord, false}, {"sk-", 20, isWord, true}, // Anthropic, OpenAI
	{"gsk_", 30, isAlnum, false}, {"xai-", 40, isAlnum, false}, {"pplx-", 40, isAlnum, false}, {"hf_", 30, isAlnum, false},
	{"sk_live_", 10, isAlnum, false}, {"sk_test_", 10, isAlnum, false}, {"rk_live_", 10, isAlnum, false}, // Stripe
	{"rk_test_", 10, isAlnum, false}, {"whsec_", 20, isBase64, false},
	{"xoxb-", 12, isWord, false}, {"xoxp-", 12, isWord, false}, {"xoxa-", 12, isWord, false}, // Slack
	{"xoxr-", 12, isWord, false}, {"xoxs-", 12, isWord, false}, {"xapp-", 20, isWord, true},
	{"hooks.slack.com/services/", 20, isBase64, false},
	{"npm_", 30, isAlnum, false}, {"pypi-AgE", 30, isWord, false}, {"rubygems_", 40, isAlnum, false}, {"dckr_pat_", 20, isWord, false},
	{"SG.", 60, isDotted, true}, {"shpat_", 30, isAlnum, false}, {"shpss_", 30, isAlnum, false}, // SendGrid, Shopify
	{"dop_v1_", 40, isAlnum, false}, {"hvs.", 24, isWord, true}, {"tskey-", 20, isWord, true}, // DigitalOcean, Vault, Tailscale
	{"lin_api_", 30, isAlnum, false}, {"ntn_", 30, isAlnum, false}, {"sbp_", 30, isAlnum, false}, // Linear, Notion, Supabase
	{"glsa_", 30, isWord, true}, {"sntrys_", 30, isBase64, false}, {"ATATT3", 30, isWord, false}, // Grafana, Sentry, Atlassian
	{"AGE-SECRET-KEY-1", 40, isCapital, false},
	{"tarn_grant_", 20, isWord, false}, {"tarn_invite_", 20, isWord, false},
}

// token finds a token that is known by its form.
func token(text string, word span) span {
	rest := text[word.start:]
	if rest[0] == '-' { // a diff's removed line
		word.start = skip(text, word.start, func(c byte) bool { return c == '-' })
		rest = text[word.start:]
	}
	if len(rest) < shortestToken || some(rest[:shortestToken], isBlank) {
		return span{}
	}
	if strings.HasPrefix(rest, "eyJ") {
		return webToken(text, word)
	}
	for i := range formats {
		f := &formats[i]
		if f.prefix[0] != rest[0] || !strings.HasPrefix(rest, f.prefix) {
			continue
		}
		const judged = 128 // so that no byte is read again and again
		head := rest[len(f.prefix):min(len(rest), judged)]
		head = head[:skip(head, 0, f.holds)]
		if len(head) >= f.least && (!f.wordlike || isRandom(head)) {
			body := strings.TrimRight(rest[:skip(rest, len(f.prefix), f.holds)], ".")
			return span{word.start, word.start + len(body)}
		}
	}
	return span{}
}

// webToken finds the three parts of a JSON Web Token.
func webToken(text string, header span) span {
	if !strings.HasPrefix(text[header.end:], ".eyJ") {
		return span{}
	}
	end := skip(text, header.end+1, isWord)
	if strings.HasPrefix(text[end:], ".") {
		end = skip(text, end+1, isWord)
	}
	return span{header.start, end}
}

// isRandom tells a token from words joined by dashes.
func isRandom(text string) bool {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r > 127 || !isAlnum(byte(r)) }) {
		if len(part) >= 12 && some(part, isLetter) && (some(part, isDigit) || some(part, isUpper) && some(part, isLower)) {
			return true
		}
	}
	return false
}
