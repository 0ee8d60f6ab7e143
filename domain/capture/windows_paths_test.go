package capture

import (
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestWindowsPathsAreExcluded(t *testing.T) {
	excluded, err := NewExclusions(ports.CaptureConfig{ExcludePaths: []string{"~/personal", "secrets", `D:\work\x`}}, `C:\Users\ana`)
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]bool{
		`c:\Users\ana\personal\diary.md`: true, `..\personal\diary.md`: true, `deploy\secrets\key`: true, `D:/work/x/a.go`: true,
		`src\main.go`: false, `D:\work\xy`: false,
	} {
		if got := excluded.coverCall(`C:\Users\ana\shop`, ports.EventBody{Files: []string{file}}); got != want {
			t.Errorf("%s: got %v", file, got)
		}
	}
	if !excluded.coverPath(`C:\Users\ana\personal`) {
		t.Error("an excluded folder is captured")
	}
	if !touchesEnvFile(ports.EventBody{Files: []string{`C:\shop\.env`}}) {
		t.Error("an environment file goes unnoticed")
	}
}
