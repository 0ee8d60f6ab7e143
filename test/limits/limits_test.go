// Package limits holds docs/limits.md against the code.
package limits

import (
	"go/constant"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// constants names, as FOLDER.NAME, what sets each row.
var constants = map[string]string{
	"A memory's text": "domain/memory.MaxTextBytes",
	"Its project, ref, `by`, conversation or source": "domain/memory.maxLabelBytes",
	"Its list of files":                                        "domain/memory.maxFilesBytes",
	"A line of an import":                                      "domain/memory.maxLineBytes",
	"A file of Markdown notes":                                 "domain/extract.maxNotesBytes",
	"Levels of nesting in it":                                  "domain/extract.maxMargin",
	"`config.json`":                                            "app.maxConfigBytes",
	"A code or a passphrase on standard input":                 "adapters/cli.maxSecretBytes",
	"A recovery file":                                          "adapters/keyfile.maxRecoveryBytes",
	"A file for `--patroni-config`":                            "adapters/patroni.maxFileBytes",
	"A query":                                                  "domain/recall.MaxQueryBytes",
	"Terms in a query":                                         "domain/recall.maxQueryTokens",
	"Terms that find or rank":                                  "domain/recall.maxClues",
	"Phrases, prefixes and exclusions in a query":              "domain/recall.maxPatterns",
	"Results in a page":                                        "domain/recall.MaxLimit",
	"Memories stored since a search's cursor was made":         "domain/recall.maxHidden",
	"A hook's payload":                                         "adapters/cli.maxPayload",
	"Bytes of a prompt that are matched":                       "domain/recall.maxPromptBytes",
	"A string in a transcript":                                 "domain/capture.maxString",
	"A transcript's line, with its strings cut":                "domain/capture.maxLine",
	"An MCP message":                                           "adapters/mcp.maxLineBytes",
	"MCP calls under way":                                      "adapters/mcp.maxCalls",
	"A model's answer":                                         "adapters/llm.longestAnswer",
	"Bytes in the name of a pool or device":                    "domain/membership.MaxNameBytes",
	"Bytes in a relay's URL":                                   "adapters/relayclient.maxURLBytes",
	"A pool's members, and its open invitations":               "domain/wire.MaxDevices",
	"A record, with its envelope":                              "domain/wire.MaxRecordBytes",
	"A chain entry":                                            "domain/wire.MaxEntryBytes",
	"The body of an append or a graft":                         "domain/wire.MaxRequestBytes",
	"The body of a creation or a claim":                        "domain/pool.maxSmallBody",
	"Frames in a request or a page":                            "domain/wire.MaxRecords",
	"A page's items together":                                  "domain/wire.MaxPageBytes",
	"Record IDs in a manifest":                                 "domain/membership.MaxManifestHeads",
	"Record IDs that an envelope forgets":                      "domain/envelope.MaxForgets",
	"A request's headers":                                      "adapters/httpapi.maxHeaderBytes",
	"Time for the headers":                                     "adapters/httpapi.headerTimeout",
	"Time for a request, or for a large body to make progress": "adapters/httpapi.requestTimeout",
	"Time between a connection's requests":                     "adapters/httpapi.idleTimeout",
	"Connections to a relay process (`relay.max_connections`)": "adapters/httpapi.defaultConnections",
	"One device's large uploads under way; likewise its pages, which count twice": "domain/pool.deviceShare",
	"All devices' large uploads; likewise their pages":                            "domain/pool.budgetBytes",
	"Writes that wait for one database":                                           "domain/pool.maxQueuedBytes",
	"One device's waits on one pool":                                              "domain/pool.waitsPerDevice",
	"A wait":                                                                      "domain/wire.MaxWait",
}

var units = strings.NewReplacer(
	",", "", " KiB", "<<10", " MiB", "<<20", " s", "", "time.Second", "1", "time.Minute", "60", "wire.MaxRequestBytes", "16<<20", "deviceShare", "16<<20")

func valueOf(t *testing.T, expression string) constant.Value {
	t.Helper()
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, units.Replace(expression))
	if err != nil {
		t.Fatal(err)
	}
	return result.Value
}

// find returns the first group of the first match in the files.
func find(t *testing.T, files, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob("../../" + files)
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
	}
	t.Fatalf("nothing in %s matches %s", files, pattern)
	return ""
}

func TestTheManualStatesEachLimitAsItIs(t *testing.T) {
	for row, setting := range constants {
		folder, name, _ := strings.Cut(setting, ".")
		stated := find(t, "docs/limits.md", `\| `+regexp.QuoteMeta(row)+` \| (.+?) \|`)
		actual := find(t, folder+"/*.go", `(?m)^(?:const |\t)`+name+` += ([^/\n]+)`)
		if constant.Compare(valueOf(t, stated), token.NEQ, valueOf(t, actual)) {
			t.Errorf("%s: the manual says %s, and %s is %s", row, stated, setting, actual)
		}
	}
}
