package extract

import (
	"path"
	"strings"
)

// systemFolders tell a file's path from a URL's, such as /api/users.
const systemFolders phrases = "home|Users|root|tmp|var|usr|opt|etc|mnt|srv|private|nix|Volumes|Library|Applications|work|workspace|workspaces|media|run"

// relative spells the paths inside root from there, and keeps only the last
// name of any other absolute path.
func relative(text, root string) string {
	var out strings.Builder
	for text != "" {
		end := strings.IndexAny(text, " \t\n\"'`()[]<>,;=")
		if rest, ok := strings.CutPrefix(strings.TrimPrefix(text, "file://"), root); ok && len(root) > 1 && (rest == "" || strings.ContainsAny(rest[:1], "/\\ \n\"'`),.:")) {
			text, end = strings.TrimLeft(rest, `/\`), -2
			if text == rest {
				out.WriteString(".")
			}
		}
		switch end {
		case -2:
		case -1:
			return out.String() + shorten(text, root)
		default:
			out.WriteString(shorten(text[:end], root) + text[end:end+1])
			text = text[end+1:]
		}
	}
	return out.String()
}

func shorten(word, root string) string {
	file := strings.TrimPrefix(word, "file://")
	if len(file) > 2 && file[1] == ':' && (file[2] == '\\' || file[2] == '/') {
		return path.Base(strings.ReplaceAll(file, `\`, "/"))
	}
	// A path may follow a flag or a colon, as in -I/usr/include or PATH's list.
	at := strings.IndexByte(file, '/')
	if at < 0 || strings.HasPrefix(file[at:], "//") || at > 0 && file[at-1] != ':' && (at != 2 || file[0] != '-') {
		return word
	}
	top, below, _ := strings.Cut(file[at+1:], "/")
	if below != "" && (systemFolders.holds(top) || strings.HasPrefix(root, "/"+top+"/") || path.Ext(strings.TrimRight(below, ".")) != "") {
		return file[:at] + path.Base(file)
	}
	return word
}

// inTree reports whether an event's file is part of the work tree.
func inTree(file string) bool {
	return !path.IsAbs(file) && !strings.HasPrefix(file, "..") && !strings.Contains(file, `:\`)
}
