// Command terraform-provider-tenantzone is Tenantzone's provider for OpenTofu and Terraform, which start it themselves.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/provider"
)

// version is set when a release is built.
var version = "v0.2.0"

func main() {
	p := provider.New(version)
	err := providerserver.Serve(context.Background(), p.Itself, providerserver.ServeOpts{Address: provider.Address})
	p.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
