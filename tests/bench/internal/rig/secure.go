// A second listener that authenticates, set up alike on both brokers.

package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	SASLPlaintext = "SASL_PLAINTEXT"
	SASLSSL       = "SASL_SSL"

	cipher = tls.TLS_AES_128_GCM_SHA256
)

// Security is a protocol and the one certificate that every node shows.
type Security struct {
	Protocol string
	keystore string
	roots    *x509.CertPool
}

// NewSecurity leaves a key and its self-signed certificate in dir.
func NewSecurity(protocol, dir string) (*Security, error) {
	s := &Security{Protocol: protocol, keystore: filepath.Join(dir, "keystore.pem"), roots: x509.NewCertPool()}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "bench"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 1, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	s.roots.AppendCertsFromPEM(public)
	return s, os.WriteFile(s.keystore, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), public...), 0o600)
}

// TLS is nil for a protocol without it. It refuses a broker that picks another cipher.
func (s *Security) TLS() *tls.Config {
	if s.Protocol != SASLSSL {
		return nil
	}
	return &tls.Config{RootCAs: s.roots, MinVersion: tls.VersionTLS13, VerifyConnection: func(state tls.ConnectionState) error {
		if state.CipherSuite != cipher {
			return fmt.Errorf("the broker chose %s, not %s", tls.CipherSuiteName(state.CipherSuite), tls.CipherSuiteName(cipher))
		}
		return nil
	}}
}

// Secure gives each node a listener with SCRAM, and turns ACLs on. Whoever comes by the plain
// listener is a super user, so probes and administration go on as before.
func (c *Cluster) Secure(s *Security, ports *PortPicker) (err error) {
	c.Security = s
	for _, n := range c.Nodes {
		if n.secureAddr, err = ports.freeAddr(); err != nil {
			return err
		}
		n.security = s
	}
	return nil
}

// SecureSeeds are the addresses of the listeners that authenticate.
func (c *Cluster) SecureSeeds() (seeds []string) {
	for _, n := range c.Nodes {
		seeds = append(seeds, n.secureAddr)
	}
	return seeds
}

// Twin lays out another secured cluster just like this one. It starts nothing.
func (c *Cluster) Twin() (*Cluster, error) {
	dir, err := os.MkdirTemp(filepath.Dir(c.Nodes[0].Dir), "twin")
	if err != nil {
		return nil, err
	}
	ports := NewPortPicker()
	twin, err := NewCluster(c.Broker, len(c.Nodes), dir, ports, c.abort)
	if err != nil {
		return nil, err
	}
	twin.Configure(c.Nodes[0].settings)
	return twin, twin.Secure(c.Security, ports)
}

func (n *Node) secureListener() string { return n.security.Protocol + "://" + n.secureAddr }

// commonSettings are those that both brokers take.
func (n *Node) commonSettings() []string {
	if n.security == nil {
		return n.settings
	}
	return slices.Concat(n.settings, []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS",
		"sasl.enabled.mechanisms=SCRAM-SHA-256",
		"ssl.enabled.protocols=TLSv1.3",
		"ssl.keystore.type=PEM",
		"ssl.keystore.location=" + n.security.keystore,
	})
}
