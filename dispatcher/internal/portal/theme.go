package portal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

const (
	maxLogoBytes = 256 << 10
	maxNameChars = 100
)

// Theme is how the page shows whose it is. Every field may be empty.
type Theme struct {
	Name string `json:"name"`
	// Logo is a data: URL, since the page loads nothing from elsewhere.
	Logo  string `json:"logo"`
	Color string `json:"color"`
}

var hexColor = regexp.MustCompile(`^#([[:xdigit:]]{3}){1,2}$`)

// LoadTheme reads a YAML or JSON file. With no path it returns the empty theme.
func LoadTheme(path string) (theme Theme, err error) {
	if path == "" {
		return theme, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return theme, err
	}
	var given map[string]*string
	if err := errors.Join(yaml.UnmarshalStrict(text, &theme), yaml.Unmarshal(text, &given)); err != nil {
		return theme, err
	}
	switch color, named := given["color"]; {
	case named && color == nil:
		return theme, errors.New(`color: is empty; put it in quotes, as in "#4f46e5", since YAML takes # for a comment`)
	case theme.Color != "" && !hexColor.MatchString(theme.Color):
		return theme, fmt.Errorf(`color: must be written like "#4f46e5", not %q`, theme.Color)
	case utf8.RuneCountInString(theme.Name) > maxNameChars:
		return theme, fmt.Errorf("name: is longer than %d characters", maxNameChars)
	}
	if c := theme.Color; len(c) == len("#rgb") {
		theme.Color = string([]byte{'#', c[1], c[1], c[2], c[2], c[3], c[3]})
	}
	if theme.Logo, err = embedLogo(theme.Logo, filepath.Dir(path)); err != nil {
		return theme, fmt.Errorf("logo: %w", err)
	}
	return theme, nil
}

// embedLogo turns the path of an image, which may be relative to dir, into a data: URL.
func embedLogo(logo, dir string) (string, error) {
	switch {
	case logo == "":
		return "", nil
	case strings.Contains(logo, "://") && !strings.HasPrefix(logo, "data:"):
		return "", errors.New("must be an image file or a data:image/ URL, because the portal loads nothing from elsewhere")
	case !strings.HasPrefix(logo, "data:"):
		if !filepath.IsAbs(logo) {
			logo = filepath.Join(dir, logo)
		}
		image, err := os.ReadFile(logo)
		if err != nil {
			return "", err
		}
		logo = "data:" + mime.TypeByExtension(filepath.Ext(logo)) + ";base64," + base64.StdEncoding.EncodeToString(image)
	}
	switch {
	case !strings.HasPrefix(logo, "data:image/"):
		return "", errors.New("must be an image, such as a .svg or .png file")
	case len(logo) > base64.StdEncoding.EncodedLen(maxLogoBytes):
		return "", fmt.Errorf("must be smaller than %d KiB", maxLogoBytes>>10)
	}
	return logo, nil
}
