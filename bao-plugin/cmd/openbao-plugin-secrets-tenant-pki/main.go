// Command openbao-plugin-secrets-tenant-pki is Tenantzone's secrets engine. OpenBao starts it as a plugin.
package main

import (
	"fmt"
	"os"

	"github.com/openbao/openbao/api/v2"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/backend"
)

// version is set by the linker in a release. The plugin must be registered under it.
var version = "v0.2.0"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var meta api.PluginAPIClientMeta
	flags := meta.FlagSet()
	showVersion := flags.Bool("version", false, "print the version to register the plugin under, and exit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *showVersion {
		_, err := fmt.Println(version)
		return err
	}
	return backend.Serve(version, api.VaultPluginTLSProvider(meta.GetTLSConfig()))
}
