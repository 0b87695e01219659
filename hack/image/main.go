// Command image packs static Linux programs into an OCI image, with no container engine and no base image.
//
//	image -name registry.example.com/entrega:v1 -tar image.tar amd64/entrega arm64/entrega
package main

import (
	"errors"
	"flag"
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	name, tar, sbom, unpack string
	push                    bool
}

func main() {
	var opts options
	flag.StringVar(&opts.name, "name", "entrega:v0.0.0-dev", "the image's `name` and tag")
	flag.StringVar(&opts.tar, "tar", "", "`file` to write the image to")
	flag.BoolVar(&opts.push, "push", false, "push the image, with Docker's stored login")
	flag.StringVar(&opts.sbom, "sbom", "", "`file` to write a CycloneDX list of the first program's modules to")
	flag.StringVar(&opts.unpack, "unpack", "", "`directory` to write the first program's image's files to")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("Name one program for each architecture.")
	}
	if err := run(opts, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(opts options, programs []string) error {
	tag, err := name.NewTag(opts.name)
	if err != nil {
		return err
	}
	if opts.unpack != "" {
		files, err := contents(programs[0])
		if err != nil {
			return err
		}
		return os.CopyFS(opts.unpack, files)
	}
	index, err := newIndex(programs, tag)
	if err == nil && opts.tar != "" {
		err = writeArchive(opts.tar, tag, index)
	}
	if err == nil && opts.push {
		err = remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	if opts.sbom != "" {
		err = errors.Join(err, writeSBOM(opts.sbom, tag, programs[0]))
	}
	return err
}
