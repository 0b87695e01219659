package main

import (
	"archive/zip"
	"encoding/pem"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	user      = "65532:65532"
	rootsPath = "etc/ssl/certs/ca-certificates.crt"
)

// contents are all of an image's files. None has a time or an owner, so the same program gives the same digest.
func contents(program string) (fstest.MapFS, error) {
	binary, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that an authority is trusted only for older certificates.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	files := fstest.MapFS{
		filepath.Base(program): {Data: binary, Mode: 0o755},
		rootsPath:              {Data: roots, Mode: 0o644},
		"etc/passwd":           {Data: []byte("nonroot:x:" + user + "::/:/sbin/nologin\n"), Mode: 0o644},
	}
	return files, addTimeZones(files)
}

// addTimeZones takes those of the Go toolchain.
func addTimeZones(files fstest.MapFS) error {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return err
	}
	defer zones.Close()
	for _, zone := range zones.File {
		data, err := fs.ReadFile(zones, zone.Name)
		if err != nil {
			return err
		}
		files["usr/share/zoneinfo/"+zone.Name] = &fstest.MapFile{Data: data, Mode: 0o644}
	}
	return nil
}
