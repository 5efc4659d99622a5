# Searches what the caller's tenant has stored with POST /mcp/collections/library/documents.
- name: search_documents
  description: Search the documents
  search: {collection: library}
