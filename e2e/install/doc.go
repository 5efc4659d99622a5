// Package install tests each way of installing the gateway, outside the checkout.
// Its tests carry the build tag install. They run as root on Debian, write only
// to temporary folders and Go's caches, and need the programs that docs/install.md lists.
package install
