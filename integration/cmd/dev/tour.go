package main

import (
	"context"
	"fmt"
	"net"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const (
	apiName = "api.tdemo." + stack.Domain
	digAPI  = "dig @127.0.0.1 -p $DNS_PORT +short " + apiName
)

// tour does the tenants' part, by the commands that it shows.
func (d *demo) tour(ctx context.Context) error {
	lookUp := step{command: digAPI, needs: []string{"dig"}, inGo: d.lookUp, want: "127.0.0.1"}

	err := d.chapter(ctx, "tdemo publishes a name, with its own key",
		step{command: "bao read -field=key_file tenant-pki/self/keys/default > tdemo.key"},
		d.publish(d.tdemo, "127.0.0.1"),
		lookUp,
	)
	if err != nil {
		return err
	}

	err = d.chapter(ctx, "tdemo gets a certificate; its private key stays here",
		step{
			command: "openssl ecparam -name prime256v1 -genkey -noout -out api.key &&\n" +
				"  openssl req -new -key api.key -subj /CN=api -out api.csr",
			needs: []string{"openssl"}, inGo: d.makeCSR,
		},
		step{command: "bao write -field=certificate tenant-pki/sign csr=@api.csr labels=api > api.pem"},
		step{command: "bao read -format=raw tenant-pki/ca_chain > chain.pem"},
	)
	if err != nil {
		return err
	}

	heading("tdemo serves HTTPS, to a client that asks our DNS server and trusts only the root")
	if err := d.serve(ctx); err != nil {
		return err
	}
	// Without --capath, curl would trust the system's roots as well.
	err = d.do(ctx, step{
		command: "curl -q -sS --cacert root.pem --capath /nonexistent \\\n" +
			"  --resolve \"" + apiName + ":$HTTPS_PORT:$(" + digAPI + ")\" \\\n" +
			"  https://" + apiName + ":$HTTPS_PORT/hello",
		needs: []string{"curl", "dig"}, inGo: d.fetch, want: page,
	})
	if err != nil {
		return err
	}

	err = d.chapter(ctx, "tenantctl does all of that in one command when a machine appears, and undoes it when it goes",
		step{command: "tenantctl host up db 10.20.129.20 --install db-tls", want: "20.129.20.10.in-addr.arpa"},
		step{command: "tenantctl host up db 10.20.129.20 --install db-tls", want: "no change"},
		step{command: "tenantctl host down db", want: "revoked"},
	)
	if err != nil {
		return err
	}

	trespass := d.publish(d.other, "127.0.0.66")
	trespass.refused, trespass.want = true, "update failed: REFUSED"
	return d.chapter(ctx, "tother tries to take that name, and to get a certificate for it: both are refused",
		step{command: "BAO_TOKEN=$TOTHER_TOKEN bao read -field=key_file tenant-pki/self/keys/default > tother.key"},
		trespass,
		lookUp,
		step{
			command: "BAO_TOKEN=$TOTHER_TOKEN bao write tenant-pki/sign csr=@api.csr common_name=" + apiName,
			refused: true, want: "Code: 400",
		},
	)
}

func (d *demo) chapter(ctx context.Context, title string, steps ...step) error {
	heading(title)
	for _, s := range steps {
		if err := d.do(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// publish is the step that makes address the only one of apiName, with a tenant's key.
func (d *demo) publish(tenant *stack.Tenant, address string) step {
	record := apiName + ". 60 A " + address
	return step{
		command: fmt.Sprintf("nsupdate -k %s.key <<EOF\nserver 127.0.0.1 $DNS_PORT\nupdate delete %s. A\nupdate add %s\nsend\nEOF",
			tenant.Name, apiName, record),
		needs: []string{"nsupdate"},
		inGo:  func(ctx context.Context) (string, error) { return d.replace(ctx, tenant.Key, record) },
	}
}

// serve starts the tenant's web server, which stays up with the rest.
func (d *demo) serve(ctx context.Context) error {
	const command = "cd www && exec openssl s_server -quiet -WWW -accept 127.0.0.1:$HTTPS_PORT \\\n" +
		"  -key ../api.key -cert ../api.pem -cert_chain ../chain.pem"
	if !show(ctx, "("+command+") &", "openssl") {
		return d.serveInGo()
	}
	process, err := d.startInShell(command, "https.log")
	if err != nil {
		return err
	}
	d.closers = append(d.closers, process.Stop)
	d.watch("the web server", process)
	return process.WaitFor(ctx, "the web server to listen", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", d.https.V4().String())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
