package main

import (
	"debug/buildinfo"
	"encoding/json"
	"net/url"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// bill is a CycloneDX document.
type bill struct {
	Format      string `json:"bomFormat"`
	SpecVersion string `json:"specVersion"`
	Metadata    struct {
		Component component `json:"component"`
	} `json:"metadata"`
	Components []component `json:"components"`
}

type component struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	PURL    string `json:"purl,omitempty"`
}

// writeSBOM lists what the linker has recorded in the program.
func writeSBOM(path string, tag name.Tag, program string) error {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return err
	}
	module := func(path, version string) component {
		return component{"library", path, version, "pkg:golang/" + path + "@" + url.QueryEscape(version)}
	}
	b := bill{Format: "CycloneDX", SpecVersion: "1.6", Components: []component{module("stdlib", strings.TrimPrefix(info.GoVersion, "go"))}}
	b.Metadata.Component = component{Type: "container", Name: tag.RepositoryStr(), Version: tag.TagStr()}
	for _, dependency := range info.Deps {
		b.Components = append(b.Components, module(dependency.Path, dependency.Version))
	}
	text, err := json.MarshalIndent(b, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
