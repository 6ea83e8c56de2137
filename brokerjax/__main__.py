from brokerjax.cli import main

main()
