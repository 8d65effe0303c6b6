package tables

import (
	"regexp"
	"slices"
	"strings"
)

// isCredential reports whether a field holds a password or the like. A map of such
// a name refers to one or describes one, and a boolean asks for one.
func isCredential(name string, v any) bool {
	switch v.(type) {
	case string, int64, float64:
		return namesCredential(name)
	}
	return false
}

func namesCredential(name string) bool {
	return slices.ContainsFunc(credentialEndings, func(ending string) bool { return endsIn(name, ending) })
}

var credentialEndings = []string{"password", "passwd", "passphrase", "token", "apikey", "clientsecret", "privatekey", "secretaccesskey"}

// endsIn ignores the case of name, and its dashes and underscores.
func endsIn(name, ending string) bool {
	for i := len(name) - 1; i >= 0 && ending != ""; i-- {
		if name[i] == '-' || name[i] == '_' {
			continue
		}
		if name[i]|0x20 != ending[len(ending)-1] {
			return false
		}
		ending = ending[:len(ending)-1]
	}
	return ending == ""
}

var (
	userInfo  = regexp.MustCompile(`(://[^\s"/?#:\[]*):([^\s"/?#]*)@(sha\d+:)?`)
	port      = regexp.MustCompile(`^\d+[;,]`)
	parameter = regexp.MustCompile(`([?&;][\w.-]+)=[^\s"&;]*`)
)

// withoutURLPasswords takes the password and credential parameters out of each URL
// in a text. Connection strings are often no URLs that net/url would parse.
func withoutURLPasswords(text string) string {
	if !strings.Contains(text, "://") || !strings.ContainsAny(text, "@=") {
		return text
	}
	text = userInfo.ReplaceAllStringFunc(text, func(match string) string {
		part := userInfo.FindStringSubmatch(match)
		if part[3] != "" || port.MatchString(part[2]) { // an image's tag and digest, or a host's port
			return match
		}
		return part[1] + "@"
	})
	return parameter.ReplaceAllStringFunc(text, func(match string) string {
		if name, _, _ := strings.Cut(match, "="); namesCredential(name) {
			return name + "="
		}
		return match
	})
}
