package redact_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/redact"
)

// The samples are put together here, so that no scanner takes them for leaks.
const (
	random = "q7Zk2Lw9Xb4Nc8Vd1Rf6Tg3Hy5Jm0PsAeUiO"
	begin  = "-----BEGIN RSA " + "PRIVATE KEY-----"
)

// In each, «» surrounds what must go.
var secrets = []string{
	"key «AKIA" + "IOSFODNN7EXAMPLE» leaked",
	"use «ghp_" + random + "».",
	"-«ghp_" + random + "»",
	`{"out":"a\n«sk-ant-` + "api03-" + random + `»\n"}`,
	"«sk-" + random + "» and «xoxb-" + "1234567890-abcdefghij»",
	"«eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl» expired",
	"postgres://app:«p@ss:w0rd»@db:5432/app?user=a@b",
	"redis://:«hunter»@cache and amqp://u:«a/b»@mq/",
	"curl -u admin:«hunter2» -H 'Authorization: Bearer «abcdefghij»' x",
	"Authorization: Basic «dXNlcjpwYXNz»",
	"a\n«" + begin + "\nMIIE\nabc\n-----END RSA PRIVATE KEY-----»\nb",
	"«" + begin + "\n" + random + random + "»\n... cut",
	"DB_PASSWORD=«hunter»\r\nPORT=8080\r\nexport STRIPE_KEY=\"«two words»\"",
	"AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG/bPxRfiCY»",
	"aws_secret_access_key = «wJalr/K7MDENG/bPxRfiCY»",
	"SOMETHING=«" + random + "»",
	`{"password": "«a \"b\" c»", "user": "ana"}`,
	`{\"api_key\":\"«abcd1234efgh»\"}`,
	"db:\n  password: «correcthorse»\n  host: db",
	"https://x.test/?access_token=«abc123def456»&page=2",
	"Server=db;Password=«s3cr;t!»;User=sa",
	"mysql --password «hunter2» db",
	"the staging password is «Tr0ub4dor&3».",
	"X-Api-Key: «0123456789abcdef»",
}

var harmless = []string{
	"commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
	"GIT_SHA=9fceb02d0ae598e95dc970b74767f19372d61af8 PWD=/home/ana NODE_ENV=production",
	"token := lexer.Next()\npassword = req.Password\nif password == other {",
	"type User struct {\n\tPassword string `json:\"password\"`\n}",
	"interface U {\n  password: string\n  token: Token;\n}",
	"connect(password=password, token=self.token, max_tokens=4096)",
	"API_KEY=$API_KEY TOKEN=${{ secrets.TOKEN }} DB_PASSWORD= SECRET=<yours>",
	"PRIMARY_KEY=id; the password is wrong; the token is expired; a bearer token; basic authentication",
	"http://localhost:8080/@scope/pkg git@github.com:a/b.git ssh://git@host:22/a https://[::1]:80/a@b",
	"postgres://app:${PASSWORD}@db/app; docker run -u 1000:1000 x; git push -u origin a:b",
	"sk-learn-is-a-python-library task-" + random + " npm_config_registry",
	"keys start with " + begin + " and a line break",
	"wrap it in `<private>` tags",
	"h1:" + random + "= sha512-" + random,
}

func TestSecretsGo(t *testing.T) {
	for _, sample := range secrets {
		text := strings.NewReplacer("«", "", "»", "").Replace(sample)
		want := regexp.MustCompile(`«[^»]*»`).ReplaceAllString(sample, redact.Secret)
		if got := redact.Text(text); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
		if again := redact.Text(want); again != want {
			t.Errorf("%q became %q", want, again)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range harmless {
		if got := redact.Text(text); got != text {
			t.Errorf("got  %q\nwant %q", got, text)
		}
	}
}

func TestPrivateSpans(t *testing.T) {
	for text, want := range map[string]string{
		"a <private>b\nc</private> d <PRIVATE>e</Private>":   "a [private] d [private]",
		"a <private>b <private>c</private> d</private> e":    "a [private] e",
		"a <private>never closed":                            "a [private]",
		"a </private> b":                                     "a </private> b",
		"a `<private>b</private>` <pri<private></private>v>": "a `[private]` <pri[private]v>",
	} {
		if got := redact.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, text := range append(secrets, harmless...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once := redact.Text(text)
		if twice := redact.Text(once); twice != once {
			t.Errorf("%q became %q, then %q", text, once, twice)
		}
		if strings.Contains(redact.Text(text+" <private>"+random+"</private>"), random) && !strings.Contains(text, random) {
			t.Errorf("a private span survived after %q", text)
		}
	})
}

// BenchmarkText includes the inputs that would make a careless scanner quadratic.
func BenchmarkText(b *testing.B) {
	for _, unit := range []string{strings.Join(harmless, "\n"), "token=$", "a://b:", "SG.", "<private", begin, "bearer ", "eyJ."} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit[:3], func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redact.Text(text)
			}
		})
	}
}
