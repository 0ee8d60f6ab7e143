package app

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/adrg/xdg"
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/adapters/process"
	"github.com/tarnmem/tarn/domain/service"
	"github.com/tarnmem/tarn/ports"
)

func serviceModule() fx.Option { return fx.Provide(newServiceInstaller, defineService) }

func newServiceInstaller(clock ports.Clock) (installer service.Installer, _ error) {
	installer.Files = agentfiles.Machine{}
	switch runtime.GOOS {
	case "linux":
		installer.Manager = service.Systemd{ConfigHome: xdg.ConfigHome, Run: process.Run}
	case "darwin":
		installer.Manager = service.Launchd{Home: xdg.Home, User: os.Getuid(), Run: process.Run, Clock: clock}
	default:
		return installer, service.ErrManager.Withf("tarn installs a service only on Linux and macOS").
			WithHint("have this system start `tarn serve local` when you log in")
	}
	return installer, nil
}

// defineService gives the service the folders and programs that this shell has. It
// takes the configuration so that a wrong one fails here, and not in a log.
func defineService(ports.Config) (service.Definition, error) {
	if os.Getenv("TARN_DATABASE_URL") != "" {
		return service.Definition{}, ports.ErrConfig.Withf("the service would not have TARN_DATABASE_URL, and so would use another database").
			WithHint("move the URL to database.local.url in config.json, and unset the variable")
	}
	environment := map[string]string{"PATH": os.Getenv("PATH")}
	for _, name := range []string{"TARN_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		if folder := os.Getenv(name); folder != "" {
			absolute, err := filepath.Abs(folder)
			if err != nil {
				return service.Definition{}, err
			}
			environment[name] = absolute
		}
	}
	program, err := agentfiles.Program()
	return service.Definition{Command: []string{program, "serve", "local"}, Environment: environment}, err
}
