- name: find
  description: Search the tenant's notes
  search: {collection: notes}
