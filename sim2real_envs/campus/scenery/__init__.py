"""How the campus looks: its meshes, materials and light."""
