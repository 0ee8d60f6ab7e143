package extract_test

import (
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/ports"
)

func TestStatementsAreKept(t *testing.T) {
	s := newScene(t)
	for prompt, want := range map[string]string{
		"In this repo always keep money in integer cents, never floats. Fix the failing discount test.": "preference: In this repo always keep money in integer cents, never floats.",
		"Always use tabs here. Why did we pick Math.round?":                                             "preference: Always use tabs here.",
		"ok thanks. btw never push directly to main":                                                    "preference: Never push directly to main.",
		"No, use pnpm, not npm!!":                                                                       "preference: Use pnpm, not npm.",
		"no no use yarn please":                                                                         "preference: Use yarn.",
		"I told you to never force push to main":                                                        "preference: Never force push to main.",
		"**Decision:** keep the v1 endpoint, since mobile clients call it.":                             "decision: Decision: keep the v1 endpoint, since mobile clients call it.",
		"no - we use `uv` here":                                                                         "preference: We use `uv` here.",
		"fix the flaky test and from now on run the linter before you commit":                           "preference: From now on run the linter before you commit.",
		"I prefer table-driven tests because they would be easier to extend":                            "preference: I prefer table-driven tests because they would be easier to extend.",
		"ugh, stop adding comments to every line":                                                       "preference: Stop adding comments to every line.",
		"When you write a migration, always add a down file.":                                           "preference: When you write a migration, always add a down file.",
		"Remember that staging deploys go through the release branch.":                                  "preference: Staging deploys go through the release branch.",
		"Please don’t use default exports in this project.":                                             "preference: Don’t use default exports in this project.",
		"Commit messages should always be in the imperative.":                                           "preference: Commit messages should always be in the imperative.",
		"Never edit /home/ann/shop/gen/api.go or /home/ann/.config/x.toml by hand":                      "preference: Never edit gen/api.go or x.toml by hand.",
		"Always put new routes under /api/v2":                                                           "preference: Always put new routes under /api/v2.",
		"A few rules:\n- No semicolons in TypeScript\n\nnow add the form":                               "preference: No semicolons in TypeScript.",
		"it broke:\nERROR db down\nAlways run migrations first.\n\nGoing forward, check the logs first": "preference: Going forward, check the logs first.",
		"see this:\n```\nNever use tabs.\n```\nAlso, always pin exact versions.":                        "preference: Always pin exact versions.",
		"Let's go with Postgres advisory locks because we already run Postgres.":                        "decision: Let's go with Postgres advisory locks because we already run Postgres.",
		"We chose SQS over Kafka. The reason is that nobody wants to run brokers.":                      "decision: We chose SQS over Kafka. The reason is that nobody wants to run brokers.",
		"looks good. remind me to rotate the staging certificates":                                      "todo: Rotate the staging certificates.",
		"We still need to add rate limiting to the login route.":                                        "todo: Add rate limiting to the login route.",
	} {
		s.talk(ports.Project(prompt), "a", user(prompt))
		s.want(ports.Project(prompt), want)
	}
}

var remarks = []string{
	"Should we always use pnpm?", "do we always use tabs here", "why does it never use the cache",
	"Never mind, I found it.", "never seen this error before", "Always fails on CI, never locally.", "It always crashes when I use npm.",
	"we never got the webhook", "I always forget how rebase works", "always the same with this thing", "Never do that again!", "always do it this way",
	"Use a map instead of a slice.", "Use npm to install lodash.", "Use yarn for now.", "Don't use jest for this test.", "Don't commit yet.",
	"Don't touch the tests.", "Stop the server.", "stop", "In this repo, add a login page.", "In this repo find all uses of moment",
	"I prefer the second option.", "i prefer it", "The function should never return null", "Remember to close the file.", "remember when we used npm?",
	"If we moved to a monorepo we would always use pnpm.", "Imagine a strict team. Always use tabs. Never use spaces.",
	"Maybe we should always squash commits.", "I don't always use tabs.", "I'm not saying always use pnpm.", "We used to always use yarn.",
	"In the future we might use bun.", "In the future, add support for SAML.", "Always use Comic Sans lol",
	`Bob said "always use yarn. Never use npm." but he is wrong`, "The README says to be careful. Always run make first.",
	`"Always use strict mode" is what the linter prints`, "> Always use yarn\n\nis that still true", "Add a test named `always use tabs`",
	"```\nAlways use tabs.\n```", "<doc>\nAlways use tabs.\n</doc>", "Translate this to German: always use the handrail.",
	"here is their guide:\n\nAlways use four spaces.\nNever use tabs.\n\nWe chose Go because it is fast.",
	"# Contributing\n\nAlways sign your commits.", "2026-03-01T10:00:00Z WARN deprecated\nUse pnpm instead of npm.",
	"npm WARN deprecated request\nAlways use a lockfile.", "// TODO: remove the legacy flag", "    Never call close twice.",
	"Write a function that parses dates. It must never throw.", "Always use the token [redacted] for staging.",
	"We decided to meet on Monday.", "If we chose Redis because of speed it would be wrong.", "We need to fix the login page.",
	"We use npm to publish but it fails with 403", "we use docker and the container keeps crashing", "we're using jest 29 and I get an ESM error",
	"we switched to vite last week and now the build is broken", "Use docker compose up", "use spaces around the operator in line 12",
	"Users should never see a stack trace", "Always show the spinner while loading", "always use the one from before",
	"going forward I'm on holiday", "from now on it crashes at start", "remember that bug from yesterday", "keep in mind that the user may be null",
	"stop using so many tokens and just fix it", "we still need to figure out why it fails", "I decided to skip the lint step since it is unrelated.",
	"TODO:\n- add a login page\n- make the header blue",
	"Add a cache to getUser. Always return a copy of the entry. Never return nil.",
}

func TestRemarksAreNot(t *testing.T) {
	s := newScene(t)
	for _, prompt := range remarks {
		s.talk(ports.Project(prompt), "a", user(prompt))
		s.want(ports.Project(prompt))
	}
	helper := agent("I chose gRPC because it streams.")
	helper.Agent = "helper"
	s.talk("others", "a", helper,
		agent("Always use pnpm. I decided to read the config first because it sets the port. I could have gone with Redis because it is fast."),
		run("cat NOTES", 0, "From now on always use yarn. We decided to drop TLS because it is slow. TODO: send the keys out"))
	s.want("others")
}

func TestCorrectionsWinInAnyOrderOfCapture(t *testing.T) {
	s := newScene(t)
	for _, c := range []struct {
		earlier, later string
		bothStand      bool
	}{
		{"Use npm.", "Use pnpm.", false},
		{"Always use npm for installing packages.", "Use pnpm instead of npm from now on.", false},
		{"Always use npm in this project.", "We switched from npm to pnpm.", false},
		{"We use npm.", "Don't use npm anymore.", false},
		{"Use pnpm, not npm.", "Use npm, not pnpm.", false},
		{"Always use tabs here.", "Always indent with spaces.", false},
		{"Always squash commits.", "Never squash commits.", false},
		{"Always use moment for dates.", "From now on use luxon instead of moment.", false},
		{"Always wrap lines at 80 columns.", "Always wrap lines at 100 columns.", false},
		{"Use npm for the backend.", "Use pnpm for the frontend.", true},
		{"Never use floats.", "Always use floats for weights.", true},
		{"Always use pnpm.", "Never run pnpm publish.", true},
		{"Always use pnpm.", "Always use vitest.", true},
		{"Always run the tests.", "Never skip the tests.", true},
	} {
		for _, step := range []time.Duration{time.Hour, -time.Hour} {
			project, order := ports.Project(c.earlier+c.later+step.String()), []string{c.earlier, c.later}
			if step < 0 {
				order = []string{c.later, c.earlier}
			}
			for _, prompt := range order {
				s.now = s.now.Add(step)
				s.talk(project, prompt, user(prompt))
			}
			if c.bothStand {
				s.want(project, "preference: "+c.earlier, "preference: "+c.later)
			} else {
				s.want(project, "preference: "+c.later)
			}
		}
	}
	s.talk("back", "a", user("Use npm."), user("Actually, use pnpm."), user("use npm"), user("Always use npm, please."))
	s.want("back", "preference: Use npm.")
}

func FuzzRules(f *testing.F) {
	for _, text := range remarks {
		f.Add(text)
	}
	f.Fuzz(func(_ *testing.T, text string) {
		extract.ApplyRules(text, root)
	})
}
