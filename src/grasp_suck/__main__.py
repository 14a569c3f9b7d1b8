from grasp_suck.cli.main import main

main()
