// The user who writes and reads on a secured cluster, and the ACLs that allow it.

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"carril/tests/bench/internal/rig"
)

const (
	user           = "bench"
	password       = "only-on-loopback"
	aclsPerRequest = 1000
)

type acl = kmsg.CreateACLsRequestCreation

func topicACL(name string, pattern kmsg.ACLResourcePatternType, user string) acl {
	return acl{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: pattern,
		Principal: "User:" + user, Host: "*", Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

// login leads a client to the listener that authenticates, if there is one.
func (c *cluster) login() []kgo.Opt {
	if c.Security == nil {
		return nil
	}
	opts := []kgo.Opt{kgo.SeedBrokers(c.SecureSeeds()...), kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism())}
	if config := c.Security.TLS(); config != nil {
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	return opts
}

// enrol adds the user, with one ACL for all of the benchmark's topics, and waits until it can log in.
func (c *cluster) enrol(ctx context.Context) error {
	if c.Security == nil {
		return nil
	}
	err := c.withAdmin(func(admin *kadm.Client) error {
		credential := kadm.UpsertSCRAM{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{credential})
		return errors.Join(err, altered.Error())
	})
	if err != nil {
		return fmt.Errorf("adding the user: %w", err)
	}
	if err := c.createACLs(ctx, []acl{topicACL(topicPrefix, kmsg.ACLResourcePatternTypePrefixed, user)}); err != nil {
		return err
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	defer client.Close()
	return rig.Await(ctx, "a login", func() error { return client.Ping(ctx) })
}

func (c *cluster) createACLs(ctx context.Context, acls []acl) error {
	client, err := c.anonymousClient(kgo.RequestTimeoutOverhead(rig.LongestWait))
	if err != nil {
		return err
	}
	defer client.Close()
	for some := range slices.Chunk(acls, aclsPerRequest) {
		response, err := (&kmsg.CreateACLsRequest{Creations: some}).RequestWith(ctx, client)
		for i := 0; err == nil && i < len(response.Results); i++ {
			err = kerr.ErrorForCode(response.Results[i].ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("creating ACLs: %w", err)
		}
	}
	return nil
}
